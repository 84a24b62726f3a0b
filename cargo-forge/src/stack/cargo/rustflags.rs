//! Tells the compiler flags that can change a test's result from those for diagnostics, speed and debug information.

use crate::seal::among;
use crate::seal::rust::package::strings;
use serde_json::Value;

const DIAGNOSTICS: &str = "-A -W -D -F --allow --warn --deny --forbid --cap-lints --check-cfg";
const HARMLESS_OPTIONS: &str =
    "target-cpu debuginfo split-debuginfo force-frame-pointers instrument-coverage codegen-units strip";

/// The flags of a `rustflags` key that are not harmless, in one spelling.
pub fn effective(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| strings(value).collect::<Vec<_>>().join(" "), str::to_owned);
    let mut flags: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match flags.last_mut() {
            // `@file` stands for the flags in that file.
            Some(flag) if !word.starts_with(['-', '@']) => flag.push_str(word),
            _ => flags.push(word.to_owned()),
        }
    }
    flags.retain(|flag| !is_harmless(flag));
    (!flags.is_empty()).then(|| flags.join(" "))
}

fn is_harmless(flag: &str) -> bool {
    let option = ["-C", "-Z", "--codegen=", "--codegen"].iter().find_map(|prefix| flag.strip_prefix(prefix));
    let Some(option) = option else { return DIAGNOSTICS.split(' ').any(|start| flag.starts_with(start)) };
    match option.split_once('=').unwrap_or((option, "")) {
        ("link-arg" | "link-args", argument) => argument.strip_prefix("-fuse-ld=").is_some_and(is_installed_linker),
        (name, _) => among(HARMLESS_OPTIONS, name),
    }
}

fn is_installed_linker(program: &str) -> bool {
    let is_the_systems = ["/usr/", "/opt/"].iter().any(|folder| program.starts_with(folder)) && !program.contains("..");
    is_the_systems || !program.contains(['/', '\\'])
}
