//! The shims, library crates and templates that the binary carries and writes into users' repositories.

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// Every file below `folder` of the bundle: its path from there, and its text with LF line endings.
pub fn folder(folder: &str) -> Vec<(String, String)> {
    let below = |(name, text): &(&str, &str)| {
        Some((name.strip_prefix(folder)?.strip_prefix('/')?.to_owned(), text.replace("\r\n", "\n")))
    };
    FILES.iter().filter_map(below).collect()
}

/// One file of the bundle.
///
/// # Panics
/// If there is no such file; names are literals in this crate.
pub fn file(name: &str) -> String {
    let (_, text) = FILES.iter().find(|(known, _)| *known == name).expect("the bundle holds every file named in code");
    text.replace("\r\n", "\n")
}

/// Whether any file of the bundle has `text` in it.
pub fn contains(text: &str) -> bool {
    FILES.iter().any(|(_, content)| content.contains(text))
}
