fn main() -> std::process::ExitCode {
    rperf::cli::main(std::env::args_os().skip(1).collect()).into()
}
