//! What the project's code, tests and docs offer the search: literals, examples, and the names that are documented.

use super::Language;
use super::sources::Sources;
use crate::audit::source::{Literal, Source};
use crate::error::Result;
use crate::harden::gate::pattern;
use crate::harden::lane::Brief;
use crate::paths;
use crate::roles::{Role, Roles};
use crate::syntax::descendants;
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

const LONGEST_WORD: usize = 2048;
/// Of tests, of their data and of docs, each.
const MOST_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Material {
    /// Texts and numerals, by the file that has them.
    pub words: BTreeMap<String, BTreeSet<String>>,
    pub numerals: BTreeSet<String>,
    /// Code that uses the project, and the file that it comes from.
    pub snippets: Vec<(String, String)>,
    /// The names that the docs show as code.
    pub mentioned: HashSet<String>,
    /// Those of them that are in files of their own, and not only in comments.
    pub in_guides: HashSet<String>,
}

impl Material {
    pub fn gather(brief: &Brief<'_>, language: Language, sources: &Sources) -> Result<Self> {
        let (mut material, tree) = (Self::default(), brief.with_tests);
        for (file, text) in &sources.files {
            material.read_literals(language, file, text);
            material.read_examples(language, file, examples_in_comments(text));
        }
        let (roles, mut room) = (Roles::of_tree(tree)?, [MOST_BYTES; 3]);
        for file in tree.list(brief.project, "**/*")?.iter().filter(|file| !sources.files.contains_key(*file)) {
            let name = paths::file_name(file).to_lowercase();
            let is_a_doc =
                matches!(paths::extension(&name), "md" | "markdown" | "mdx" | "rst") || name.starts_with("readme");
            let is_data = !is_a_doc && !language.has(file);
            let is_history = ["change", "history", "news"].iter().any(|start| name.starts_with(start));
            if is_history || crate::secrets::looks_secret(file) || (is_data && roles.of(file) != Role::Test) {
                continue;
            }
            let room = &mut room[usize::from(is_a_doc) + 2 * usize::from(is_data)];
            let Some(text) = tree.glance(file).filter(|text| text.len() <= *room) else { continue };
            *room -= text.len();
            if is_a_doc {
                material.read_doc(language, file, &text);
            } else if is_data {
                material.add_word(file, text);
            } else {
                material.read_literals(language, file, &text);
                material.snippets.push((file.clone(), text));
            }
        }
        Ok(material)
    }

    fn add_word(&mut self, file: &str, word: String) {
        if (1..=LONGEST_WORD).contains(&word.len()) {
            self.words.entry(file.to_owned()).or_default().insert(word);
        }
    }

    fn read_literals(&mut self, language: Language, file: &str, code: &str) {
        let Some(source) = language.parse(file, code) else { return };
        for node in descendants(source.root()) {
            match source.literal(node) {
                Some(Literal::Text(text)) => self.add_word(file, text),
                Some(Literal::Number(numeral)) => _ = self.numerals.insert(numeral),
                None => {}
            }
        }
    }

    fn read_examples(&mut self, language: Language, file: &str, examples: Vec<String>) {
        for code in examples {
            self.read_literals(language, file, &code);
            self.mentioned.extend(names_in(&code));
            self.snippets.push((file.to_owned(), code));
        }
    }

    fn read_doc(&mut self, language: Language, file: &str, text: &str) {
        static AS_CODE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?m)`[^`\n]+`|[\w.$]+\(|^#+ .*|^\.\. (?:auto)?(?:function|class|method|module)::.*")
        });
        let text = text.replace("\r\n", "\n");
        let names = || AS_CODE.find_iter(&text).flat_map(|code| names_in(code.as_str()));
        self.mentioned.extend(names());
        self.in_guides.extend(names());
        let pieces = Vec::from_iter(text.split("```"));
        let fenced = pieces.iter().skip(1).step_by(2).filter_map(|piece| Some(piece.split_once('\n')?.1.to_owned()));
        let paragraphs = pieces.iter().step_by(2).flat_map(|piece| piece.split("\n\n"));
        let blocks = Vec::from_iter(fenced.chain(paragraphs.filter(|it| it.starts_with("  ")).map(dedented)));
        // A library that reads a format shows that format too.
        blocks.iter().for_each(|block| self.add_word(file, block.clone()));
        let plain = blocks.into_iter().filter(|block| !block.contains(">>> "));
        self.read_examples(language, file, plain.chain(doctests(&text)).collect());
    }
}

impl Language {
    /// Reads `code` as the language of `file`, or as this one if it is an example within a doc.
    pub(super) fn parse<'a>(self, file: &'a str, code: &'a str) -> Option<Source<'a>> {
        let stand_in = match self {
            Self::Go => "example.go",
            Self::Python => "example.py",
            Self::JavaScript => "example.ts",
        };
        Source::parse(if self.has(file) { file } else { stand_in }, code)
    }
}

fn names_in(code: &str) -> impl Iterator<Item = String> {
    code.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).map(str::to_owned)
}

fn dedented(text: &str) -> String {
    let margin = text.len() - text.trim_start_matches(' ').len();
    text.lines().map(|line| format!("{}\n", line.strip_prefix(&text[..margin]).unwrap_or(line))).collect()
}

fn doctests(text: &str) -> impl Iterator<Item = String> {
    static PROMPTED: LazyLock<Regex> = LazyLock::new(|| pattern(r">>> .*(?:\r?\n[ \t]*\.\.\. .*)*"));
    let bare = |line: &str| format!("{}\n", line.trim_start().get(4..).unwrap_or(""));
    PROMPTED.find_iter(text).map(move |example| example.as_str().lines().map(bare).collect())
}

fn examples_in_comments(text: &str) -> Vec<String> {
    static TAGGED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)@example(.*?)(?:\*/|\* @)"));
    let bare =
        |line: &str| format!("{}\n", line.trim_start().trim_start_matches('*').split("```").next().unwrap_or(""));
    TAGGED.captures_iter(text).map(|found| found[1].lines().map(bare).collect()).chain(doctests(text)).collect()
}
