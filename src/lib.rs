//! A web crawler that loses no page and stays inside one memory limit.

pub mod bloom;
pub mod cli;
pub mod config;
pub mod crawl;
pub mod fetch;
pub mod frontier;
pub mod inspect;
pub mod lines;
pub mod link;
pub mod output;
pub mod parse;
pub mod practice;
pub mod seeds;
pub mod sets;
mod store;
pub mod visited;
