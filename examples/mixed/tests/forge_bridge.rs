fn main() -> std::process::ExitCode {
    forge_runtime::bridge::main()
}
