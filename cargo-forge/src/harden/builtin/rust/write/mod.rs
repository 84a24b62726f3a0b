//! Writes a failing program as a test file that stands on its own.

mod body;
mod literal;

pub use body::{Imports, statements};

use super::package::Package;
use crate::{bundle, process};
use std::process::Command;

/// What keeps a fault from taking the test binary, or the machine, with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    None,
    Deadline,
    Memory,
    Process,
}

pub struct Test {
    pub name: String,
    /// A sentence for its doc comment.
    pub about: String,
    pub statements: Vec<String>,
    pub guard: Guard,
    /// A function that cannot refuse has no other way to keep bad arguments from its unsafe code.
    pub may_panic: bool,
}

#[derive(Default)]
pub struct File {
    pub imports: Imports,
    pub tests: Vec<Test>,
    pub needs_features: bool,
}

impl File {
    /// The file as it is locked.
    pub fn adversarial(&self, package: &Package) -> String {
        let text = self.file(package, true);
        let mut rustfmt = Command::new("rustfmt");
        rustfmt.args(["--edition", &package.edition]).current_dir(&package.folder);
        let formatted = process::query(&mut rustfmt, text.clone().into()).ok().filter(|output| output.status.success());
        let formatted = formatted.and_then(|output| String::from_utf8(output.stdout).ok());
        let by_rustfmt = formatted.filter(|formatted| !formatted.is_empty() && *formatted != text);
        by_rustfmt.or_else(|| Some(prettyplease::unparse(&syn::parse_file(&text).ok()?))).unwrap_or(text)
    }

    /// The same test with `#[test]`, which builds without the lock's crates.
    pub fn plain(&self, package: &Package) -> String {
        self.file(package, false)
    }

    fn file(&self, package: &Package, adversarial: bool) -> String {
        let features = package.features.extra.iter().filter(|_| self.needs_features);
        let mut text: String = features.map(|name| format!("#![cfg(feature = {name:?})]\n")).collect();
        text += if text.is_empty() { "" } else { "\n" };
        if package.edition == "2015" {
            text += if adversarial { "extern crate forge_runtime;\n" } else { "" };
            text += &format!("extern crate {};\n\n", package.library);
        }
        text += if adversarial { "use forge_runtime::adversarial;\n" } else { "" };
        text.extend(self.imports.named.values().map(|path| format!("use {path};\n")));
        text.extend(self.imports.unnamed.iter().map(|path| format!("use {path} as _;\n")));
        let guards = [(Guard::Deadline, "deadline"), (Guard::Memory, "memory"), (Guard::Process, "process")];
        let used = guards.iter().filter(|(guard, _)| self.tests.iter().any(|test| test.guard == *guard));
        let sources: Vec<String> = used.map(|(_, name)| bundle::file(&format!("breaker/guards/{name}.rs"))).collect();
        let (imports, helpers): (Vec<&str>, Vec<&str>) = sources.iter().filter_map(|it| it.split_once("\n\n")).unzip();
        text += &format!("{}\n\n", imports.join("\n"));
        for Test { name, about, statements, guard, may_panic } in &self.tests {
            let body = match (guard, statements.join("\n")) {
                (Guard::None, body) => body,
                (Guard::Deadline | Guard::Memory, body) => format!("must_finish(|| {{ {body} }});"),
                (Guard::Process, body) if *may_panic => {
                    format!("must_not_crash({name:?}, || {{ let _ = std::panic::catch_unwind(|| {{ {body} }}); }});")
                }
                (Guard::Process, body) => format!("must_not_crash({name:?}, || {{ {body} }});"),
            };
            let attribute = if adversarial { "adversarial" } else { "test" };
            text += &format!("{}#[{attribute}]\nfn {name}() {{\n{body}\n}}\n\n", doc_comment(about));
        }
        text + &helpers.join("\n")
    }
}

fn doc_comment(text: &str) -> String {
    let mut lines = vec!["///".to_owned()];
    // A message may quote the input, and the compiler refuses some characters even in a comment.
    for word in text.split_whitespace().map(|word| word.replace(|char: char| !char.is_ascii_graphic(), "?")) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < 96 => *line += &format!(" {word}"),
            _ => lines.push(format!("/// {word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// Lowercase ASCII words with one underscore between them.
pub fn snake_case(text: &str) -> String {
    let (mut snake, mut previous) = (String::new(), '_');
    for char in text.chars() {
        if !char.is_ascii_alphanumeric() || (char.is_uppercase() && (previous.is_lowercase() || previous.is_numeric()))
        {
            snake.push('_');
        }
        snake.extend(char.is_ascii_alphanumeric().then(|| char.to_ascii_lowercase()));
        previous = char;
    }
    Vec::from_iter(snake.split('_').filter(|word| !word.is_empty())).join("_")
}
