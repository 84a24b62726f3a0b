use super::{Attribute, Source, SyntaxError, TokenKind, FILE_KEY};
use std::ops::Range;

const MODULE_DEPTH_LIMIT: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemKind {
    Function,
    /// A constant or a static.
    Value,
    /// A struct, enum, union or alias.
    Type,
    Trait,
    Impl,
    Module,
    /// A `use` or an `extern crate`.
    Import,
    MacroRules,
    /// A macro call, or an `extern` block: either may define anything.
    Invocation,
}

#[derive(Debug, Clone)]
pub struct Item {
    pub kind: ItemKind,
    /// For an `impl`, its header; for a macro call, the macro.
    pub name: String,
    /// The inline modules around it, as a path.
    pub module: String,
    /// Its name in a lock, such as `fn tests::rate`.
    pub key: String,
    /// Outer ones and, for a module, inner ones.
    pub attributes: Vec<Attribute>,
    pub tokens: Range<usize>,
    /// The first token after the attributes and the visibility.
    pub head: usize,
    pub is_public: bool,
    /// The tokens between its braces.
    pub body: Option<Range<usize>>,
    /// The inline module, `impl` or trait that holds it. 0 is the file.
    pub parent: usize,
}

impl Item {
    pub fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|candidate| candidate.name() == attribute)
    }

    pub fn is_test(&self) -> bool {
        self.kind == ItemKind::Function
            && (self.has("adversarial") || self.attributes.iter().any(Attribute::makes_a_test))
            && !self.has("template")
    }

    /// Whether it runs, or takes another item's place, without being named.
    pub fn is_ambient(&self) -> bool {
        let marks = |name: &str| {
            matches!(name, "ctor" | "dtor" | "link_section" | "global_allocator" | "no_mangle" | "export_name")
        };
        self.attributes.iter().any(|attribute| marks(attribute.name()))
    }

    /// Its name with the inline modules around it.
    pub fn path(&self) -> String {
        qualified(&self.module, &self.name)
    }
}

pub fn qualified(module: &str, name: &str) -> String {
    match module.is_empty() || name.is_empty() {
        true => [module, name].concat(),
        false => [module, "::", name].concat(),
    }
}

pub(super) fn items(source: &Source) -> Result<Vec<Item>, SyntaxError> {
    let file = Item {
        kind: ItemKind::Module,
        name: String::new(),
        module: String::new(),
        key: FILE_KEY.to_owned(),
        attributes: Vec::new(),
        tokens: 0..0,
        head: 0,
        is_public: true,
        body: Some(0..source.tokens.len()),
        parent: 0,
    };
    let mut outline = Outline { source, items: vec![file] };
    outline.read_body(0, 0)?;
    Ok(outline.items)
}

struct Outline<'a> {
    source: &'a Source,
    items: Vec<Item>,
}

impl Outline<'_> {
    fn read_body(&mut self, parent: usize, depth: usize) -> Result<(), SyntaxError> {
        let source = self.source;
        let Some(Range { start: mut at, end }) = self.items[parent].body.clone() else { return Ok(()) };
        if depth > MODULE_DEPTH_LIMIT {
            return Err(self.error(at, "modules are nested too deeply"));
        }
        while at < end {
            if source.at(at) == ";" {
                at += 1;
            } else if source.at(at) == "#" && source.at(at + 1) == "!" && source.at(at + 2) == "[" {
                self.items[parent].attributes.extend(source.attributes(at + 3..source.tokens[at + 2].partner));
                at = source.after(at + 2);
                if parent == 0 {
                    self.items[0].tokens.end = at;
                }
            } else {
                let item = self.read_item(at..end, parent)?;
                let holds_items = matches!(item.kind, ItemKind::Module | ItemKind::Impl | ItemKind::Trait);
                at = item.tokens.end;
                if let Some(tests) = self.property_tests(&item) {
                    self.items.extend(tests);
                    continue;
                }
                self.items.push(item);
                if holds_items {
                    self.read_body(self.items.len() - 1, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    /// The functions of a `proptest!` block. Each gets the macro and the block's attributes as its own.
    fn property_tests(&self, call: &Item) -> Option<Vec<Item>> {
        let source = self.source;
        let body = call.body.clone().filter(|_| call.kind == ItemKind::Invocation && call.name == "proptest")?;
        let (mut at, mut tests) = (body.start, Vec::new());
        let mut shared = [call.attributes.clone(), source.attributes(call.head..body.start - 2)].concat();
        while source.at(at) == "#" && source.at(at + 1) == "!" && source.at(at + 2) == "[" {
            shared.extend(source.attributes(at + 3..source.tokens[at + 2].partner));
            at = source.after(at + 2);
        }
        while at < body.end {
            let mut test = self.read_item(at..body.end, call.parent).ok().filter(|it| it.kind == ItemKind::Function)?;
            // Here the macro alone makes no test.
            if test.is_test() {
                test.attributes.extend(shared.iter().cloned());
            }
            at = test.tokens.end;
            tests.push(test);
        }
        Some(tests)
    }

    fn read_item(&self, rest: Range<usize>, parent: usize) -> Result<Item, SyntaxError> {
        let source = self.source;
        let (mut head, mut attributes) = (rest.start, Vec::new());
        while source.at(head) == "#" && source.at(head + 1) == "[" {
            attributes.extend(source.attributes(head + 2..source.tokens[head + 1].partner));
            head = source.after(head + 1);
        }
        let is_public = source.at(head) == "pub";
        if is_public {
            head = if source.at(head + 1) == "(" { source.after(head + 1) } else { head + 1 };
        }
        let mut at = head;
        while self.is_qualifier(at) {
            at += 1;
        }
        let is_named = source.tokens.get(at + 1).is_some_and(|token| token.kind == TokenKind::Word);
        let (kind, name_at) = match source.at(at) {
            "fn" if is_named => (ItemKind::Function, at + 1),
            "const" | "static" if is_named => (ItemKind::Value, at + 1 + usize::from(source.at(at + 1) == "mut")),
            "struct" | "enum" | "union" | "type" if is_named => (ItemKind::Type, at + 1),
            "trait" if is_named => (ItemKind::Trait, at + 1),
            "mod" if is_named => (ItemKind::Module, at + 1),
            "macro" if is_named => (ItemKind::MacroRules, at + 1),
            "macro_rules" if source.at(at + 1) == "!" => (ItemKind::MacroRules, at + 2),
            "impl" => (ItemKind::Impl, at),
            "use" | "extern" => (ItemKind::Import, at),
            "{" if at > head => (ItemKind::Invocation, head),
            _ => (ItemKind::Invocation, self.macro_name(at).ok_or_else(|| self.error(at, "expected an item"))?),
        };
        let ends_at_brace = !matches!(source.at(at), "const" | "static" | "type" | "use" | "extern");
        let last = self.last_token(at..rest.end, ends_at_brace).ok_or_else(|| self.error(at, "an item never ends"))?;
        let body = (source.at(last) == "{").then(|| last + 1..source.tokens[last].partner);
        let name = match kind {
            ItemKind::Impl => source.spell(at + 1..(at..last).find(|at| source.at(*at) == "where").unwrap_or(last)),
            _ => source.at(name_at).to_owned(),
        };
        let holder = &self.items[parent];
        let module = if holder.kind == ItemKind::Module { holder.path() } else { holder.module.clone() };
        let path = if holder.kind == ItemKind::Module { qualified(&module, &name) } else { name.clone() };
        let key = match kind {
            ItemKind::Impl if module.is_empty() => format!("impl {name}"),
            ItemKind::Impl => format!("impl {name} in {module}"),
            ItemKind::Invocation => format!("{path}!({})", self.first_name(name_at + 1..source.after(last))),
            _ => [source.at(at), " ", &path].concat(),
        };
        let key = if holder.kind == ItemKind::Module { key } else { format!("{key} of {}", holder.key) };
        let tokens = rest.start..source.after(last);
        Ok(Item { kind, name, module, key, attributes, tokens, head, is_public, body, parent })
    }

    fn is_qualifier(&self, at: usize) -> bool {
        let next = self.source.at(at + 1);
        match self.source.at(at) {
            "default" | "async" | "unsafe" | "safe" | "auto" => !matches!(next, "!" | "::"),
            "const" => matches!(next, "fn" | "unsafe" | "async" | "extern"),
            "extern" => next != "crate",
            abi => abi.starts_with('"'),
        }
    }

    fn macro_name(&self, mut at: usize) -> Option<usize> {
        at += usize::from(self.source.at(at) == "::");
        while self.source.at(at + 1) == "::" {
            at += 2;
        }
        (self.source.at(at + 1) == "!").then_some(at)
    }

    /// The item's semicolon, or the opening brace of its body.
    fn last_token(&self, rest: Range<usize>, ends_at_brace: bool) -> Option<usize> {
        let mut at = rest.start;
        while at < rest.end {
            let next = self.source.after(at);
            match self.source.at(at) {
                ";" => return Some(at),
                // A block before `>` or `,` is a generic argument.
                "{" if ends_at_brace && !matches!(self.source.at(next), ">" | ",") => return Some(at),
                _ => at = next,
            }
        }
        None
    }

    /// Tells calls of one macro apart.
    fn first_name(&self, tokens: Range<usize>) -> &str {
        let mut at = tokens.start;
        while at < tokens.end {
            let word = self.source.at(at);
            let is_keyword = matches!(word, "pub" | "crate" | "static" | "ref" | "const" | "fn" | "struct" | "enum");
            match self.source.tokens[at].kind {
                TokenKind::Word | TokenKind::Text if !is_keyword && !word.contains('\n') => return word,
                _ if word == "#" => at = self.source.after(at + 1),
                _ => at += 1,
            }
        }
        ""
    }

    fn error(&self, token: usize, detail: &'static str) -> SyntaxError {
        self.source.error(self.source.tokens.get(token).map_or(self.source.text.len(), |token| token.start), detail)
    }
}
