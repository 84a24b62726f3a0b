//! What the crate's text says that its API does not: literals, examples, what each function calls, and the code at a line.
//!
//! Files are read as tokens, which works for every edition and inside macros.

mod calls;
mod effects;
mod examples;
mod literals;
mod outline;

pub use examples::Examples;
pub use literals::Literals;
pub use outline::Item;

use super::api::Function;
use crate::{paths, tree};
use calls::Caller;
use effects::Effect;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

const LARGEST_SOURCE: u64 = 1 << 20;
const LARGEST_SAMPLE: u64 = 16 << 10;
const MOST_SAMPLES: usize = 60;
/// Code that uses the library as its users would.
const PROGRAMS: [&str; 3] = ["examples/", "src/bin/", "src/main.rs"];

/// Paths are from the root of the Cargo workspace, as the compiler gives them.
#[derive(Default)]
pub struct Sources {
    texts: BTreeMap<String, String>,
    pub items: Vec<Item>,
    pub literals: Literals,
    pub examples: Examples,
    /// For each item, those that may call it.
    callers: Vec<Vec<Caller>>,
    effectful: BTreeSet<usize>,
}

impl Sources {
    /// Reads the package in `package`, and the code in `others`, which it may call.
    pub fn read(root: &Path, package: &str, others: &[String]) -> Self {
        let (mut sources, mut samples) = (Self::default(), 0);
        for dir in std::iter::once(package).chain(others.iter().map(String::as_str)) {
            for file in tree::project_files(&root.join(dir)) {
                let path = paths::join(dir, &file);
                let within = |limit: u64| fs::metadata(root.join(&path)).is_ok_and(|meta| meta.len() <= limit);
                let content = |limit: u64| within(limit).then(|| fs::read(root.join(&path)).ok()).flatten();
                let text = || String::from_utf8_lossy(&content(LARGEST_SOURCE).unwrap_or_default()).into_owned();
                match paths::extension(&file) {
                    _ if file.starts_with('.') || file.starts_with("target/") || sources.texts.contains_key(&path) => {}
                    "rs" => sources.add(&path, text(), &file, dir == package),
                    _ if dir != package => {}
                    "md" if file.to_lowercase().contains("readme") => sources.add_readme(&text()),
                    _ if is_sample(&file) && samples < MOST_SAMPLES => {
                        samples += 1;
                        sources.literals.words.extend(content(LARGEST_SAMPLE));
                    }
                    _ => {}
                }
            }
        }
        sources.link()
    }

    fn add_readme(&mut self, text: &str) {
        self.literals.add_prose(text);
        self.examples.add_prose(text);
    }

    /// `file` is `path` within its package, which is the one under attack if `is_own`.
    fn add(&mut self, path: &str, text: String, file: &str, is_own: bool) {
        if is_own && PROGRAMS.iter().any(|prefix| file.starts_with(prefix)) {
            self.examples.add_code(&text);
        }
        if let Ok(tokens) = text.parse::<proc_macro2::TokenStream>() {
            if is_own {
                self.literals.add_tokens(tokens.clone());
                self.examples.add_doc_comments(tokens.clone());
            }
            if is_library_code(file) {
                self.items.extend(outline::items(path, tokens));
            }
        }
        self.texts.insert(path.to_owned(), text);
    }

    fn link(mut self) -> Self {
        self.callers = calls::callers(&self.items);
        let having = |effect: Effect| {
            let items = &self.items;
            (0..items.len()).filter(move |&index| items[index].effect == Some(effect))
        };
        let readers = self.spread(having(Effect::Read), |caller| !caller.is_a_guess);
        self.effectful = &self.with_callers(having(Effect::Any)) | &readers;
        self
    }

    /// `items`, and all that may call them.
    pub fn with_callers(&self, items: impl Iterator<Item = usize>) -> BTreeSet<usize> {
        self.spread(items, |_| true)
    }

    fn spread(&self, items: impl Iterator<Item = usize>, follows: fn(&&Caller) -> bool) -> BTreeSet<usize> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(items));
        while let Some(item) = pending.pop() {
            if found.insert(item) {
                pending.extend(self.callers[item].iter().filter(follows).map(|caller| caller.item));
            }
        }
        found
    }

    /// The items that may be `function`: the one at its place, or else those of its name, which a macro may use.
    pub fn items_of(&self, function: &Function) -> Vec<usize> {
        let at = function.place.as_ref().and_then(|(file, line)| self.item_at(file, *line));
        match at
            .filter(|&index| self.items[index].lines.start() + 8 > function.place.as_ref().map_or(0, |place| place.1))
        {
            Some(index) => vec![index],
            None if function.derived => Vec::new(),
            None => (0..self.items.len()).filter(|&index| self.items[index].name == function.short_name()).collect(),
        }
    }

    /// The innermost function around a line.
    pub fn item_at(&self, file: &str, line: usize) -> Option<usize> {
        let around = |&index: &usize| self.items[index].lines.contains(&line) && self.items[index].file == file;
        (0..self.items.len()).filter(around).max_by_key(|&index| self.items[index].lines.start())
    }

    pub fn has_effects(&self, function: &Function) -> bool {
        let mut types = function.owner.iter().chain([&function.output]).flat_map(|ty| ty.parts().1.iter().chain([ty]));
        self.items_of(function).iter().any(|item| self.effectful.contains(item))
            || effects::is_named_for_a_file(function)
            || types.any(|ty| self.drop_has_effects(&ty.label()))
    }

    pub fn drop_has_effects(&self, type_name: &str) -> bool {
        let mut items = self.effectful.iter().map(|&index| &self.items[index]);
        items.any(|item| item.name == "drop" && item.owner.as_deref() == Some(type_name))
    }

    pub fn has_file(&self, file: &str) -> bool {
        self.texts.contains_key(file)
    }

    /// The text of a line, from a column on. Both count from 1.
    pub fn code_at(&self, file: &str, line: usize, column: usize) -> String {
        let text = self.texts.get(file).and_then(|text| text.lines().nth(line.checked_sub(1)?));
        text.unwrap_or_default().chars().skip(column.saturating_sub(1)).collect::<String>().trim().to_owned()
    }
}

fn is_library_code(file: &str) -> bool {
    !["tests/", "benches/", "fuzz/", "build.rs"].iter().chain(&PROGRAMS).any(|prefix| file.starts_with(prefix))
}

/// A file that may be an example of what the crate reads.
fn is_sample(file: &str) -> bool {
    file.contains('/')
        && !["md", "sh", "py", "lock", "orig", "stderr", "snap", "c", "h"].contains(&paths::extension(file))
}
