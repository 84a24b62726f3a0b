use super::{qualified, Item, ItemKind, Source, TokenKind};
use std::ops::Range;

/// One leaf of a `use` tree, or an `extern crate`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    /// The name that it binds; `*` for a glob.
    pub name: String,
    /// Starts with an empty step after a leading `::`, and for an `extern crate`.
    pub path: Vec<String>,
}

impl Import {
    pub fn is_from_std(&self) -> bool {
        let first = self.path.iter().find(|step| !step.is_empty());
        first.is_some_and(|first| matches!(&**first, "std" | "core" | "alloc")) && self.path.last() == Some(&self.name)
    }

    /// Whether it only makes a crate known under its own name.
    pub fn is_plain_crate(&self) -> bool {
        self.path.iter().filter(|step| !step.is_empty()).eq([&self.name])
    }
}

/// How a name is used, which decides what it can mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    /// Alone, or at the end of a path.
    Plain,
    /// Before `::`.
    Prefix,
    /// As a macro or an attribute.
    Macro,
}

impl Space {
    pub fn holds(self, item: &Item) -> bool {
        match item.kind {
            ItemKind::Function | ItemKind::Value => self == Self::Plain,
            ItemKind::Type | ItemKind::Trait => self != Self::Macro,
            ItemKind::Module => self == Self::Prefix,
            ItemKind::MacroRules => self == Self::Macro,
            ItemKind::Impl | ItemKind::Import | ItemKind::Invocation => false,
        }
    }
}

/// Where a module gets a name that it does not define. The part's name tells a macro what to look for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Binding<'a> {
    pub module: &'a str,
    pub name: &'a str,
    pub space: Space,
    /// [`Binding::PRELUDE`] or [`Binding::ELSEWHERE`]. The path itself is in the part's digest.
    pub target: &'a str,
}

impl<'a> Binding<'a> {
    /// The target of one of the standard assertions.
    pub const PRELUDE: &'static str = "the prelude";
    pub const ELSEWHERE: &'static str = "outside its module";

    pub fn part_name(&self) -> String {
        let mark = match self.space {
            Space::Plain => "",
            Space::Prefix => "::",
            Space::Macro => "!",
        };
        format!("{}{mark} from {}", qualified(self.module, self.name), self.target)
    }

    pub fn parse(part_name: &'a str) -> Option<Self> {
        let (path, target) = part_name.split_once(" from ")?;
        let (path, space) = match (path.strip_suffix('!'), path.strip_suffix("::")) {
            (Some(path), _) => (path, Space::Macro),
            (_, Some(path)) => (path, Space::Prefix),
            _ => (path, Space::Plain),
        };
        let (module, name) = path.rsplit_once("::").unwrap_or(("", path));
        Some(Self { module, name, space, target })
    }
}

impl Source {
    /// What the `use` or `extern crate` at the start of `tokens` brings in.
    pub fn imports(&self, tokens: Range<usize>) -> Vec<Import> {
        let is_crate = self.at(tokens.start) == "extern";
        let prefix = if is_crate { vec![String::new()] } else { Vec::new() };
        let mut pending = vec![(tokens.start + 1 + usize::from(is_crate)..tokens.end, prefix)];
        let mut imports = Vec::new();
        'trees: while let Some((tree, mut path)) = pending.pop() {
            let mut alias = None;
            for at in tree.clone() {
                match self.at(at) {
                    "{" => {
                        let branches = self.list(at + 1..self.tokens[at].partner);
                        pending.extend(branches.into_iter().map(|branch| (branch, path.clone())));
                        continue 'trees;
                    }
                    "::" if path.is_empty() => path.push(String::new()),
                    "self" if is_crate => path = vec!["crate".to_owned()],
                    "self" if !path.is_empty() => {}
                    word @ ("as" | "*" | ";") => {
                        alias = (word != ";").then(|| self.at(at + usize::from(word == "as")).to_owned());
                        break;
                    }
                    word if self.tokens[at].kind == TokenKind::Word => path.push(word.to_owned()),
                    _ => {}
                }
            }
            if let Some(name) = alias.or_else(|| path.last().cloned()) {
                imports.push(Import { name, path });
            }
        }
        imports
    }
}

impl Binding<'_> {
    /// What the macros are told of the locked text: a `+` for each definition of the name, then its imports.
    #[cfg(feature = "write")]
    pub fn hint(&self, source: &Source) -> String {
        let imports: Vec<String> = self.imports(source).iter().map(|(_, import)| import.path.join("::")).collect();
        "+".repeat(self.definitions(source).len()) + &imports.join(" ")
    }

    /// The items of `source` that would take the name over.
    pub fn definitions<'s>(&self, source: &'s Source) -> Vec<&'s Item> {
        let keywords: &[&str] = match self.space {
            Space::Plain => &["fn", "const", "static", "struct", "enum", "type", "trait"],
            Space::Prefix => &["mod", "struct", "enum", "type", "trait"],
            Space::Macro => &["macro_rules"],
        };
        let mut modules = vec![self.module];
        if self.target == Self::PRELUDE && !self.module.is_empty() {
            modules.extend(self.module.match_indices("::").map(|(end, _)| &self.module[..end]).chain([""]));
        }
        let mut found = Vec::new();
        for module in modules {
            for keyword in keywords {
                let key = [keyword, " ", &qualified(module, self.name)].concat();
                found.extend(source.named(&key).first().map(|index| &source.items[*index]));
            }
        }
        found
    }

    /// The imports of the name in its module, each with its item.
    pub fn imports<'s>(&self, source: &'s Source) -> Vec<(&'s Item, Import)> {
        let mut found = Vec::new();
        for keyword in ["use", "extern"] {
            let key = [keyword, " ", &qualified(self.module, keyword)].concat();
            for item in source.named(&key).iter().map(|index| &source.items[*index]) {
                let imports = source.imports(item.head..item.tokens.end).into_iter();
                found.extend(imports.filter(|import| import.name == self.name).map(|import| (item, import)));
            }
        }
        found
    }
}
