//! The integration tests, in one binary to keep link time down.

mod conformance;
mod conformance_robots;
mod practice;
mod support;
mod whole_web;
