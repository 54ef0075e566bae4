//! The integration tests, in one binary to keep link time down.

mod cli;
mod cli_resume;
mod cli_support;
mod conformance;
mod conformance_robots;
mod inspect;
mod inspect_broken;
mod inspect_diff;
mod inspect_outputs;
mod inspect_report;
mod inspect_support;
mod practice;
mod real_sites;
mod real_sites_support;
mod set_cli;
mod set_model;
mod set_records;
mod support;
mod whole_web;
