//! The `shapedb` command.

fn main() -> std::process::ExitCode {
    shapedb::cli::run(std::env::args_os()).into()
}
