//! The macros behind `forge_runtime`. They compare the source with the lock store while tests compile, and fail the
//! build where the two differ. They check what `cargo forge lock` recorded, and resolve no names themselves.

mod attribute;
mod bindings;
mod check;
mod expand;
mod guard;
mod manifest;
mod report;
mod repository;

use proc_macro::TokenStream;

/// Marks a test that `cargo forge lock` locks. Once it is locked, changing it or its support fails the build.
///
/// Alone, it stands for `#[test]`. It also goes above or below `#[test]`, `#[tokio::test]` and `#[rstest]`.
#[proc_macro_attribute]
pub fn adversarial(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(arguments, item)
}

/// Fails the build when any locked test of this package is changed or gone. `cargo forge init` writes the one call.
#[proc_macro]
pub fn guard(_: TokenStream) -> TokenStream {
    guard::expand()
}

/// The file being compiled, or `None` in an editor, whose buffer may differ from the disk.
fn calling_file() -> Option<std::path::PathBuf> {
    static IN_EDITOR: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    let in_editor = || std::env::current_exe().is_ok_and(|host| host.to_string_lossy().contains("rust-analyzer"));
    proc_macro::Span::call_site().local_file().filter(|_| !*IN_EDITOR.get_or_init(in_editor))
}
