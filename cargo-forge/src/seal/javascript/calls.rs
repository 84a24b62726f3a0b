//! Recognises the calls that register tests, and reads their titles.

use super::resolve::Sources;
use super::scope::{Definition, Scope};
use crate::seal::core::{Kind, Node, among};
use std::sync::Arc;

const MODIFIERS: &str = "only skip todo concurrent sequential shuffle failing fails each for skipIf runIf extend";
const ALIAS_DEPTH: usize = 6;

/// Whether a call registers a test or a suite.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Test,
    Suite,
}

/// What a callee such as `describe.skipIf(slow).each(rows)` registers.
pub struct Registrar {
    pub role: Role,
    /// The argument of `each` or `for`.
    pub table: Option<Node>,
    /// Why it may not run or pass, in words.
    pub condition: Option<String>,
    pub focused: bool,
    /// A modifier that is still to be called.
    pending: Option<String>,
}

/// A call of `test`, `it` or `describe`, in any of their forms.
pub struct Registration {
    pub registrar: Registrar,
    pub title: Title,
    /// Its callback: a function, or an expression that gives one.
    pub body: Option<Node>,
}

/// A title as written, and the fixed text around whatever is filled in at run time.
#[derive(Debug, Clone, Default)]
pub struct Title {
    pub written: String,
    pub pieces: Vec<String>,
}

impl Registration {
    pub fn of(sources: Sources<'_>, scope: &Arc<Scope>, expression: &Node) -> Option<Self> {
        let (callee, arguments) = expression.awaited().call()?;
        // Mocha lets a test be tuned afterwards: `it(…).timeout(500)`.
        if let Some((inner, "timeout" | "slow" | "retries")) = callee.member() {
            return Self::of(sources, scope, inner);
        }
        let mut registrar =
            Registrar::of(sources, scope, callee, ALIAS_DEPTH).filter(|found| found.pending.is_none())?;
        let first = arguments.first()?;
        let options = arguments.iter().find(|argument| argument.kind == Kind::Map);
        for property in options.iter().flat_map(|options| &options.children) {
            match (property.key(), property.value()) {
                (_, Some(value)) if value.is(Kind::Token, "false") => {}
                (Some("only"), _) => registrar.focused = true,
                (Some(key @ ("skip" | "todo" | "fails" | "expectFailure")), Some(value)) => {
                    registrar.condition = Some(format!("its option `{key}` is {}", value.sketch()));
                }
                (None, _) => registrar.condition = Some("its options decide".to_owned()),
                _ => {}
            }
        }
        let may_be_body = |argument: &&Node| !matches!(argument.kind, Kind::Map | Kind::Number | Kind::Text);
        let body = arguments.iter().find(|argument| argument.is_function());
        let body = body.or_else(|| arguments[1..].iter().rfind(may_be_body)).cloned();
        if body.is_none() {
            registrar.condition.get_or_insert_with(|| "it has no body".to_owned());
        } else if arguments.len() > 2 && arguments[1].kind == Kind::Name && arguments[2].is_function() {
            registrar.condition.get_or_insert_with(|| format!("the options `{}` decide", arguments[1].text));
        }
        let title = Title::of(first, registrar.table.is_some());
        Some(Self { registrar, title, body })
    }
}

impl Registrar {
    fn of(sources: Sources<'_>, scope: &Arc<Scope>, callee: &Node, depth: usize) -> Option<Self> {
        if let Some(name) = callee.name() {
            return Self::named(sources, scope, callee, name, depth);
        }
        if let Some((object, property)) = callee.member() {
            let is_namespace = object.name().is_some_and(|name| {
                matches!(name, "global" | "globalThis") || scope.import_of(name).is_some_and(|i| i.is_from_runner())
            });
            if let Some(found) = Self::plain(property).filter(|_| is_namespace) {
                return Some(found);
            }
            let mut found = among(MODIFIERS, property).then(|| Self::of(sources, scope, object, depth))??;
            match property {
                "only" => found.focused = true,
                "skip" | "todo" | "failing" | "fails" => found.condition = Some(format!("it is marked `{property}`")),
                "concurrent" | "sequential" | "shuffle" => {}
                _ => found.pending = Some(property.to_owned()),
            }
            return Some(found);
        }
        if let Some((inner, arguments)) = callee.call() {
            let mut found = Self::of(sources, scope, inner, depth)?;
            let argument = arguments.first();
            match found.pending.take()?.as_str() {
                "each" | "for" => found.table = argument.cloned(),
                "extend" => {}
                modifier => found.condition = Some(format!("{modifier}({})", argument?.sketch())),
            }
            return Some(found);
        }
        let branch = |index| Self::of(sources, scope, callee.child_of(Kind::Choice, index)?, depth);
        let found = branch(1).or_else(|| branch(2))?;
        Some(Self { condition: Some(format!("it depends on {}", callee.children[0].sketch())), ..found })
    }

    fn named(sources: Sources<'_>, scope: &Arc<Scope>, callee: &Node, name: &str, depth: usize) -> Option<Self> {
        match scope.lookup(name).and_then(|(_, definitions)| definitions.last()) {
            None => Self::plain(name),
            Some(Definition::Import(import)) if import.is_from_runner() => match import.export.as_deref() {
                None | Some("default") => Self::plain("test").filter(|_| import.specifier == "node:test"),
                Some(export) => Self::plain(export),
            },
            Some(definition) => {
                let value = sources.value_of(scope, callee);
                let aliased = value.and_then(|(home, value)| Self::of(sources, &home, &value, depth.checked_sub(1)?));
                // A local function called `test` is a helper. An import or a parameter of that name is the runner's.
                let is_helper =
                    matches!(definition, Definition::Code(node) if node.value().unwrap_or(node).is_function());
                aliased
                    .or_else(|| Self::plain(name).filter(|_| !is_helper && matches!(name, "test" | "it" | "describe")))
            }
        }
    }

    fn plain(name: &str) -> Option<Self> {
        let role = match name {
            "test" | "it" | "specify" | "xtest" | "xit" | "xspecify" | "fit" => Role::Test,
            "describe" | "context" | "suite" | "xdescribe" | "xcontext" | "fdescribe" => Role::Suite,
            _ => return None,
        };
        let condition = name.starts_with('x').then(|| "it is marked `skip`".to_owned());
        Some(Self { role, table: None, condition, focused: name.starts_with('f'), pending: None })
    }
}

impl Title {
    /// `formatted` says that the runner fills `%s` and `$name` in from a table.
    fn of(expression: &Node, formatted: bool) -> Self {
        let mut title = Self { written: String::new(), pieces: vec![String::new()] };
        title.append(expression, formatted);
        title
    }

    fn append(&mut self, node: &Node, formatted: bool) {
        let is_text = |node: &Node| node.any(&|part| matches!(part.kind, Kind::Text | Kind::Template));
        match (node.kind, &node.children[..]) {
            (Kind::Text, _) => {
                self.written += &node.text;
                self.append_text(&node.text, formatted);
            }
            (Kind::Template, parts) => parts.iter().for_each(|part| self.append(part, formatted)),
            (Kind::Binary, [left, right]) if node.text == "+" && is_text(node) => {
                self.append(left, formatted);
                self.append(right, formatted);
            }
            _ => {
                self.written += &format!("${{{}}}", node.sketch());
                self.pieces.push(String::new());
            }
        }
    }

    fn append_text(&mut self, text: &str, formatted: bool) {
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            let is_path = |next: &char| next.is_alphanumeric() || "_.#$".contains(*next);
            let is_placeholder = match character {
                '%' if formatted => characters.next_if(|next| "sdifjoOpc#$%".contains(*next)).is_some(),
                '$' if formatted => std::iter::from_fn(|| characters.next_if(is_path)).count() > 0,
                _ => false,
            };
            match self.pieces.last_mut() {
                Some(piece) if !is_placeholder => piece.push(character),
                _ => self.pieces.push(String::new()),
            }
        }
    }
}

/// How many rows a table has, where the source shows it.
pub fn rows(sources: Sources<'_>, scope: &Arc<Scope>, table: &Node) -> Option<u32> {
    let named = sources.value_of(scope, table).map(|(_, value)| value);
    let array = named.as_ref().unwrap_or(table);
    let is_plain =
        array.kind == Kind::List && !array.children.iter().any(|it| matches!(it.kind, Kind::Spread | Kind::Absent));
    is_plain.then(|| u32::try_from(array.children.len()).ok())?
}
