//! Writes a failing program as a test file that stands on its own.

mod body;
mod literal;

pub use body::{Body, body};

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

pub struct Test<'a> {
    pub name: &'a str,
    /// A sentence for its doc comment.
    pub about: &'a str,
    pub body: &'a Body,
    pub guard: Guard,
}

impl Test<'_> {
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
        let (name, statements) = (self.name, self.body.statements.join("\n"));
        let (helper, statements) = match self.guard {
            Guard::None => (String::new(), statements),
            Guard::Deadline => {
                (bundle::file("breaker/guards/deadline.rs"), format!("must_finish(|| {{ {statements} }});"))
            }
            Guard::Memory => (bundle::file("breaker/guards/memory.rs"), format!("must_finish(|| {{ {statements} }});")),
            Guard::Process => {
                (bundle::file("breaker/guards/process.rs"), format!("must_not_crash({name:?}, || {{ {statements} }});"))
            }
        };
        let (helper_imports, helper) = helper.split_once("\n\n").unwrap_or_default();
        let mut head = String::new();
        if package.edition == "2015" {
            head += if adversarial { "extern crate forge_runtime;\n" } else { "" };
            head += &format!("extern crate {};\n\n", package.library);
        }
        head += if adversarial { "use forge_runtime::adversarial;\n" } else { "" };
        head.extend(self.body.imports.values().map(|path| format!("use {path};\n")));
        head.extend(self.body.unnamed_imports.iter().map(|path| format!("use {path} as _;\n")));
        let (about, attribute) = (doc_comment(self.about), if adversarial { "adversarial" } else { "test" });
        format!("{head}{helper_imports}\n\n{about}#[{attribute}]\nfn {name}() {{\n{statements}\n}}\n\n{helper}")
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
        if !char.is_ascii_alphanumeric() || (char.is_uppercase() && previous.is_lowercase()) {
            snake.push('_');
        }
        snake.extend(char.is_ascii_alphanumeric().then(|| char.to_ascii_lowercase()));
        previous = char;
    }
    Vec::from_iter(snake.split('_').filter(|word| !word.is_empty())).join("_")
}
