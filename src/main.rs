fn main() -> std::process::ExitCode {
    bloomcrawl::cli::main()
}
