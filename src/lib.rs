//! A web crawler that loses no page and stays inside one memory limit.
