//! Decides when rows may be added to a table: a literal whose only use is to supply one test case for each row.

use super::assertions::{self, has_jump};
use super::names::{defined_name, locals};
use super::skips;
use crate::roles::Language;
use crate::seal::among;
use crate::seal::core::{Kind, Node};
use std::collections::HashSet;

const VIEWS: &str = "items values keys entries iter into_iter freeze";
const LOOPS: &str = "forEach each each_pair each_with_index for_each";
const CONSTRUCTORS: &str = "param Some Ok Err to_string to_owned into from string byte to_json";

/// Where a table may gain rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    AtTheEnd,
    Anywhere,
}

/// Recognises such tables in the code of one lock.
pub struct Tables<'a> {
    /// All the code of the lock.
    pub trees: &'a [Node],
    pub language: Option<Language>,
    pub asserts: &'a dyn Fn(&Node) -> bool,
}

impl Tables<'_> {
    /// `None` unless `literal`, which is in `root`, is a table.
    pub fn room(&self, root: &Node, literal: &Node) -> Option<Room> {
        let uses = |tree: &Node| -> Vec<(usize, Option<Room>)> {
            let own = locals(tree, self.language);
            let statements = tree.walk().filter(|it| it.kind == Kind::Block).flat_map(|it| it.children.last());
            let last: HashSet<usize> =
                statements.map(|it| it.child_of(Kind::Statement, 0).unwrap_or(it).id()).collect();
            tree.walk().filter_map(|node| self.use_in(node, &own, last.contains(&node.id()))).collect()
        };
        if let Some((_, room)) = uses(root).into_iter().find(|(id, _)| *id == literal.id()) {
            return room;
        }
        let definition =
            root.walk().find(|it| it.assignment().is_some_and(|(_, value)| bare(value).id() == literal.id()))?;
        let name = defined_name(definition)?;
        let scope = if definition.id() == root.id() { self.trees } else { std::slice::from_ref(root) };
        let mut rooms = Vec::new();
        for tree in scope {
            let uses = uses(tree);
            let is_the_name = |node: &&Node| node.text == name && node.id() != definition.children[0].places()[0].id();
            for mention in tree.walk().filter(is_the_name) {
                rooms.push(uses.iter().find(|(id, _)| *id == mention.id())?.1?);
            }
        }
        rooms.into_iter().min()
    }

    /// The id of the collection that `node` iterates over, and where rows may be added to it.
    fn use_in(&self, node: &Node, locals: &HashSet<usize>, is_last: bool) -> Option<(usize, Option<Room>)> {
        let name = node.callee_name();
        let given = match node.kind {
            Kind::Call if name == "parametrize" => node.argument(1, "argvalues"),
            Kind::Call if name == "fixture" => node.keyword("params"),
            Kind::Call if among("each for", name) && skips::registrar(node).is_some() => node.arguments().first(),
            _ => None,
        };
        if let Some(table) = given {
            return Some((bare(table).id(), Some(Room::Anywhere)));
        }
        let (table, variables, body) = match node.kind {
            Kind::Loop => (&node.children[1], &node.children[0], &node.children[2]),
            Kind::Call | Kind::Send if among(LOOPS, name) => {
                let callback = node.block().or(node.arguments().first()).filter(|it| it.kind == Kind::Lambda)?;
                (node.receiver()?, &callback.children[1], &callback.children[2])
            }
            _ => return None,
        };
        let own: HashSet<&str> = declared(variables).chain(declared(body)).collect();
        let is_shared = |it: &Node| locals.contains(&it.id()) && !own.contains(&*it.text) && it.text != "t";
        let writes = |it: &Node| {
            matches!(it.kind, Kind::Assign | Kind::Update)
                && it.children[0].places().iter().any(|place| !own.contains(&*place.text))
        };
        let shares_state = body.any(&is_shared) || body.any(&writes);
        let variables: HashSet<&str> = variables.walk().map(|it| &*it.text).collect();
        let uses_position = body.any(&|it| {
            it.child_of(Kind::Index, 1)
                .is_some_and(|at| at.any(&|it| it.name().is_some_and(|it| variables.contains(it))))
        });
        let ends_early =
            has_jump(body, &|word| !among("continue next", word)) || body.children.iter().any(skips::is_statement);
        let room = match () {
            () if ends_early || !(body.kind == Kind::Hole || (self.asserts)(body)) => None,
            () if shares_state => is_last.then_some(Room::AtTheEnd),
            () if uses_position => Some(Room::AtTheEnd),
            () => Some(Room::Anywhere),
        };
        Some((bare(table).id(), room))
    }
}

/// The names that are given a value in `node`, other than by changing the one that they have.
fn declared(node: &Node) -> impl Iterator<Item = &str> {
    let is_accumulated = |it: &Node| {
        it.assignment().is_some_and(|(target, value)| {
            it.kind == Kind::Assign
                && target.places().iter().any(|place| value.any(&|used| used.is(Kind::Name, &place.text)))
        })
    };
    let targets = node.walk().filter(move |it| !is_accumulated(it)).flat_map(|it| match it.kind {
        Kind::Define | Kind::Assign | Kind::Loop => it.children[0].places(),
        Kind::Lambda => it.children[1].walk().collect(),
        _ => Vec::new(),
    });
    let whole = node.walk().filter(move |_| node.kind != Kind::Block);
    targets.chain(whole).filter(|it| matches!(it.kind, Kind::Name | Kind::Parameter)).map(|it| &*it.text)
}

/// The collection inside any borrow, type or view, such as `&rows` or `rows.iter()`.
fn bare(node: &Node) -> &Node {
    let inner = match node.kind {
        Kind::Unary if node.text == "&" => node.children.first(),
        Kind::Composite => node.children.last(),
        Kind::Call | Kind::Send if among(VIEWS, node.callee_name()) => match node.arguments() {
            [] => node.receiver(),
            [only] if node.receiver().is_some_and(|it| it.text == "Object") => Some(only),
            _ => None,
        },
        _ => None,
    };
    inner.map_or(node, bare)
}

/// Whether `row` may join `rows`: it runs no code that they do not.
pub fn may_join(row: &Node, rows: &[Node]) -> bool {
    let callees: HashSet<&str> = rows.iter().flat_map(Node::walk).map(Node::callee_name).collect();
    let is_refused = |node: &Node| match node.kind {
        Kind::Call | Kind::Send => !callees.contains(node.callee_name()) && !among(CONSTRUCTORS, node.callee_name()),
        Kind::Keyword => node.text == "marks",
        Kind::Pair => among("only skip", &node.children[0].text),
        Kind::Lambda | Kind::Block if node.any(&assertions::is_assertion) => true,
        Kind::Lambda | Kind::Define | Kind::Assign | Kind::Update | Kind::Jump | Kind::Comprehension => true,
        _ => node.is(Kind::Token, "|"),
    };
    !row.any(&is_refused) && row.kind != Kind::Spread
}

/// Of two rows with one key, only the later is run.
pub fn has_its_own_key(row: &Node, table: &Node) -> bool {
    let mut others = table.children.iter().filter(|other| other.id() != row.id());
    row.kind != Kind::Pair || key(row).is_some_and(|own| others.all(|other| key(other).is_some_and(|it| it != own)))
}

/// A key, normalised so that those which some language treats as equal are: `1`, `1.0`, `True` and `"1"`.
fn key(pair: &Node) -> Option<String> {
    let key = pair.child_of(Kind::Pair, 0)?;
    let spelling = match (key.kind, &*key.text) {
        (Kind::Token, "True") => "1",
        (Kind::Token, "False") => "0",
        (Kind::Number, text) => text
            .parse::<f64>()
            .ok()
            .map(|_| text)
            .filter(|it| !it.starts_with('0') || it.len() == 1 || it.contains('.'))?,
        (Kind::Text | Kind::Symbol, text) if text != "__proto__" => text,
        _ => return None,
    };
    Some(spelling.parse::<f64>().map_or_else(|_| spelling.to_owned(), |number| number.to_string()))
}
