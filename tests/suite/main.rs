//! The integration tests, in one binary to keep link time down.

mod cli;
mod cli_resume;
mod cli_support;
mod conformance;
mod conformance_robots;
mod practice;
mod set_cli;
mod set_model;
mod set_records;
mod support;
mod whole_web;
