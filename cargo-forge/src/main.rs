fn main() -> std::process::ExitCode {
    cargo_forge::main()
}
