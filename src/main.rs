fn main() -> std::process::ExitCode {
    tamiz::main()
}
