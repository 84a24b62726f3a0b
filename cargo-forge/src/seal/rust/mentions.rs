//! The names and strings in an item. Tokens are read, not syntax, so that macro arguments count like any other code.

use crate::seal::among;
use forge_lock::rust::{Import, Item, ItemKind, Source, Space, TokenKind};
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

pub const KEYWORDS: &str = "as async await break const continue dyn else enum extern false fn for if impl in let loop match \
                        mod move mut pub ref return static struct trait true type unsafe use where while _ macro_rules";

/// What one item refers to.
#[derive(Default)]
pub struct Mentions {
    /// Paths that are looked up in the item's module.
    pub paths: BTreeSet<(Vec<String>, Space)>,
    /// Names after `.` or `::`, which may be methods.
    pub members: BTreeSet<String>,
    pub strings: Vec<String>,
    /// The files that `include!` takes, from the file's folder.
    pub includes: Vec<String>,
    /// `use` statements in the body.
    pub imports: Vec<Import>,
    /// Attributes such as `rustfmt::skip`, which its digest leaves out.
    pub tool_attributes: BTreeSet<String>,
}

impl Mentions {
    pub fn of(source: &Source, item: &Item, locals: &[String]) -> Self {
        let locals = locals.iter().map(String::as_str).filter(|name| !name.starts_with(char::is_uppercase));
        let mut reader = Reader { source, locals: locals.collect(), seen: HashSet::new(), found: Self::default() };
        if item.kind != ItemKind::Module {
            for attribute in &item.attributes {
                reader.attribute(attribute);
            }
            if ["rstest", "fixture", "apply"].iter().any(|name| item.has(name)) {
                reader.fixtures(item);
            }
            reader.code(item.head..item.tokens.end, true);
        }
        reader.found
    }
}

struct Reader<'a> {
    source: &'a Source,
    locals: HashSet<&'a str>,
    /// The locals that have occurred so far.
    seen: HashSet<&'a str>,
    found: Mentions,
}

impl<'a> Reader<'a> {
    fn attribute(&mut self, attribute: &forge_lock::rust::Attribute) {
        let steps = |path: &str| path.split("::").map(str::to_owned).collect();
        match &*attribute.path {
            path if attribute.is_remark() => {
                self.found.tool_attributes.extend(path.contains("::").then(|| path.to_owned()));
            }
            "cfg" | "ignore" | "should_panic" | "repr" => {}
            "derive" => {
                let derived = self.source.list(attribute.arguments.clone());
                self.found.paths.extend(derived.into_iter().map(|it| (steps(&self.source.spell(it)), Space::Macro)));
            }
            path => {
                self.found.paths.insert((steps(path), Space::Macro));
                // Derive macros such as serde's take a function or a module by its name in a string.
                for at in attribute.arguments.clone().filter(|at| self.source.at(at - 1) == "=") {
                    let is_path = |it: &String| {
                        it.starts_with(char::is_alphabetic)
                            && it.chars().all(|c| c.is_alphanumeric() || "_:".contains(c))
                    };
                    let Some(name) = self.source.string(at).filter(is_path) else { continue };
                    let ends: &[&str] =
                        if self.source.at(at - 2) == "with" { &["", "::serialize", "::deserialize"] } else { &[""] };
                    self.found.members.extend(steps(&name));
                    self.found.paths.extend(ends.iter().map(|end| (steps(&format!("{name}{end}")), Space::Plain)));
                }
                self.code(attribute.arguments.clone(), false);
            }
        }
    }

    /// rstest calls the function that a parameter is named after.
    fn fixtures(&mut self, item: &Item) {
        let source = self.source;
        let Some(open) = (item.head..item.tokens.end).find(|at| source.at(*at) == "(") else { return };
        for parameter in source.list(open + 1..source.tokens[open].partner) {
            let is_given = |at: usize| source.at(at) == "[" && matches!(source.at(at + 1), "case" | "values" | "files");
            let name =
                parameter.clone().find(|at| source.at(at + 1) == ":").filter(|_| !parameter.clone().any(is_given));
            self.found
                .paths
                .extend(name.map(|at| (vec![source.at(at).trim_start_matches('_').to_owned()], Space::Plain)));
        }
    }

    fn code(&mut self, tokens: Range<usize>, may_hold_attributes: bool) {
        let (source, mut at) = (self.source, tokens.start);
        while at < tokens.end {
            let brackets = at + 1 + usize::from(source.at(at + 1) == "!");
            at = match (source.tokens[at].kind, source.at(at)) {
                (_, "#") if may_hold_attributes && source.at(brackets) == "[" => {
                    let attributes = source.attributes(brackets + 1..source.tokens[brackets].partner);
                    attributes.iter().for_each(|attribute| self.attribute(attribute));
                    source.after(brackets)
                }
                (_, "use") if source.at(at + 1) != "<" => {
                    let end = (at..tokens.end).find(|at| source.at(*at) == ";").unwrap_or(tokens.end);
                    let imports = source.imports(at..end).into_iter().filter(|import| !import.path.is_empty());
                    self.found.imports.extend(imports);
                    end
                }
                (TokenKind::Text, _) => {
                    self.string(at);
                    at + 1
                }
                (TokenKind::Word, _) => self.path(at),
                _ => at + 1,
            };
        }
    }

    fn string(&mut self, at: usize) {
        let source = self.source;
        let Some(text) = source.string(at) else { return };
        self.found.paths.extend(captured_constants(&text).map(|name| (vec![name.to_owned()], Space::Plain)));
        if at >= 3 && source.at(at - 3) == "include" && source.at(at - 2) == "!" {
            self.found.includes.push(text);
        } else if text.len() < 256 && !text.contains('\n') {
            self.found.strings.push(text);
        }
    }

    /// Reads the path that starts at `start`, and says where it ends.
    fn path(&mut self, start: usize) -> usize {
        let source = self.source;
        let back = |count: usize| start.checked_sub(count).map_or("", |at| source.at(at));
        let (word, mut end) = (source.at(start), start + 1);
        if among(KEYWORDS, word) || (back(1) == "$" && word != "crate") {
            return end;
        }
        let mut steps = vec![word.to_owned()];
        while source.at(end) == "::" && source.tokens.get(end + 1).is_some_and(|it| it.kind == TokenKind::Word) {
            steps.push(source.at(end + 1).to_owned());
            end += 2;
        }
        self.found.members.extend(steps[1..].iter().cloned());
        let is_macro = source.at(end) == "!" && matches!(source.at(end + 1), "(" | "[" | "{");
        let is_member = back(1) == "." || (back(1) == "::" && (back(2) == ">" || back(3) == "$"));
        if is_member {
            self.found.members.insert(word.to_owned());
        } else if word != "Self" && !is_declared(source, start) && (steps.len() > 1 || is_macro || self.is_item(start))
        {
            if back(1) == "::" {
                steps.insert(0, String::new());
            }
            self.found.paths.insert((steps, if is_macro { Space::Macro } else { Space::Plain }));
        }
        end
    }

    /// Whether a lone name may mean an item, and not a variable, a field or a label.
    fn is_item(&mut self, at: usize) -> bool {
        let source = self.source;
        let (word, next) = (source.at(at), source.at(at + 1));
        if self.locals.contains(word) {
            // `let rate = rate("standard")`, or `.map(rate)` before any variable has the name.
            let is_argument = at > 2 && source.at(at - 3) == "." && source.at(at - 1) == "(" && next == ")";
            return (self.seen.insert(word) && is_argument) || matches!(next, "(" | "::");
        }
        let is_label = next == ":" || (next == "=" && source.at(at + 2) != "=" && word.starts_with(char::is_lowercase));
        !(is_label || matches!(word, "self" | "crate" | "super"))
    }
}

/// The constants that `text` names if it is a format string, as in `{TAG}` and `{value:WIDTH$}`.
fn captured_constants(text: &str) -> impl Iterator<Item = &str> {
    let is_name_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    let fields = || text.split('{').skip(1);
    let values = fields().filter_map(|field| Some(field.split_once(['}', ':'])?.0));
    let specifications = fields().filter_map(|field| Some(field.split_once('}')?.0.split_once(':')?.1));
    let widths = specifications
        .flat_map(|specification| specification.rsplit('$').skip(1))
        .filter_map(|before| before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next())
        .map(|width| width.trim_start_matches('0'));
    values.chain(widths).filter(move |name| {
        name.chars().all(is_name_part) && name.trim_start_matches('_').starts_with(char::is_alphabetic)
    })
}

/// Whether the token is the name in a definition.
pub fn is_declared(source: &Source, at: usize) -> bool {
    let back = |count: usize| at.checked_sub(count).map_or("", |at| source.at(at));
    match back(1) {
        "fn" | "struct" | "enum" | "trait" | "type" | "mod" | "static" => true,
        "const" => back(2) != "*",
        "ref" | "mut" => back(2) == "static",
        "!" => back(2) == "macro_rules",
        _ => false,
    }
}

/// The names that a macro's arguments or rules define or import, outside the bodies of functions. `$` stands for a name
/// that a rule is given.
pub fn declared_names(source: &Source, tokens: Range<usize>) -> Vec<String> {
    let (mut names, mut at, mut in_signature) = (Vec::new(), tokens.start, false);
    while at < tokens.end {
        match source.at(at) {
            "{" if in_signature => (at, in_signature) = (source.tokens[at].partner, false),
            ";" => in_signature = false,
            "use" => {
                let end = (at..tokens.end).find(|at| source.at(*at) == ";").unwrap_or(at);
                names.extend(source.imports(at..end).into_iter().map(|import| import.name));
            }
            word if is_declared(source, at) && (word == "$" || source.tokens[at].kind == TokenKind::Word) => {
                in_signature = source.at(at - 1) == "fn";
                names.push(word.to_owned());
            }
            _ => {}
        }
        at += 1;
    }
    names
}
