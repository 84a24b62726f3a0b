//! Finds state that outlives a call, such as a global, which the new lines of a change write to.

use super::ChangedFile;
use super::source::{
    Lang, Source, ancestors, arguments, assignment, enclosing_function, field, is_function, is_name, receiver, update,
};
use super::special::facts::has_word;
use crate::report::Place;
use crate::roles::{Role, Roles};
use crate::seal::among;
use crate::syntax::{descendants, line};
use tree_sitter::Node;

const MUTATORS: &str = "append appendleft add push unshift insert extend update setdefault set pop popleft shift remove delete discard \
    clear rotate reverse next send fetch_add fetch_sub fetch_xor fetch_not swap store lock with with_borrow_mut replace get_or_init \
    call_once Add Store Swap LoadOrStore CompareAndSwap Do add? reverse! rotate!";
const FILE_WRITERS: &str = "write_text touch writeFileSync appendFileSync WriteFile Setenv set_var putenv";

/// One such variable, field or file.
pub struct State {
    pub name: String,
    pub place: Place,
    /// It belongs to the process, and not to one object.
    pub is_shared: bool,
    /// The file did not have it before.
    pub is_new: bool,
}

/// What the new lines of the implementation write to.
pub fn written_by(change: &[ChangedFile], roles: &Roles) -> Vec<State> {
    let mut found = Vec::new();
    for file in change.iter().filter(|file| !file.added.is_empty() && roles.of(&file.path) == Role::Implementation) {
        let Some(source) = file.after.as_deref().and_then(|text| Source::parse(&file.path, text)) else { continue };
        let nodes =
            source.nodes_on(&file.added).into_iter().filter(|(node, in_test)| !in_test && node.child_count() > 1);
        let is_on_a_new_line =
            |node: &Node<'_>| file.added.iter().any(|lines| lines.contains(&node.start_position().row));
        let nodes: Vec<Node<'_>> = nodes.map(|(node, _)| node).filter(is_on_a_new_line).collect();
        let makes_an_object = |(_, value)| {
            source
                .callee(value)
                .is_some_and(|it| it.starts_with("new") || it.trim_start_matches('_').starts_with(char::is_uppercase))
                || source.of(value).starts_with('&')
        };
        let has_a_shared_object =
            nodes.iter().any(|it| assignment(*it).is_some_and(makes_an_object) && enclosing_function(*it).is_none());
        for node in nodes {
            let Some((name, is_shared)) = written(&source, node) else { continue };
            let word = name.split(['[', '(']).next().unwrap_or("").rsplit(['.', '@', '$']).next().unwrap_or("");
            let is_new = !file.before.as_deref().is_some_and(|before| has_word(before, word));
            let place = Place::on_line(&file.path, &crate::secrets::masked(source.text), line(node));
            found.push(State { name, place, is_shared: is_shared || has_a_shared_object, is_new });
        }
    }
    found.sort_by_key(|state| (!state.is_new, !state.is_shared));
    found
}

/// What `node` writes to that is not local to its function, and whether the whole process shares that.
pub(super) fn written(source: &Source<'_>, node: Node<'_>) -> Option<(String, bool)> {
    let called = source.called_name(node).unwrap_or_default();
    let given = || arguments(node).first().copied();
    let callee = source.callee(node).unwrap_or_default();
    let opens_to_write = called == "open"
        && arguments(node).iter().any(|it| source.string(*it).is_some_and(|mode| among("w a x wb ab w+ a+", &mode)));
    let (target, is_rebound) =
        match update(node).or(assignment(node).filter(|_| node.kind().starts_with("assignment")).map(|it| it.0)) {
            Some(target) => (target, true),
            None if opens_to_write
                || among(FILE_WRITERS, &called)
                || ["fs::write", "File.write"].iter().any(|it| callee.ends_with(it)) =>
            {
                return enclosing_function(node).map(|_| (callee, true));
            }
            None if among("next setattr AddInt32 AddInt64", &called) && given().is_some() => (given()?, false),
            None if among(MUTATORS, &called) => (receiver(node)?, false),
            None if source.lang == Lang::Ruby && source.has_token(node, &["<<"]) => (node.named_child(0)?, false),
            None => return None,
        };
    let function = enclosing_function(node)?;
    let (text, is_plain) = (
        source.squeezed(target),
        descendants(target).filter(|it| it.is_named()).all(|it| is_name(it) || it.kind().ends_with("list")),
    );
    let root = text.trim_start_matches(['*', '&', '(']).split(['.', '[', '(', ',', ')']).next()?;
    let name = source.function_name(function);
    let is_shared = match (source.lang, root) {
        _ if among("__init__ constructor initialize init", name)
            && !text.contains("class")
            && !root.starts_with(char::is_uppercase)
            && !root.starts_with("@@") =>
        {
            return None;
        }
        (_, "self" | "this") => text.contains("class") || text.contains("constructor"),
        (Lang::Ruby, _) if root.starts_with('@') => {
            let is_static = |outer: Node<'_>| among("singleton_method singleton_class", outer.kind());
            root.starts_with("@@")
                || ancestors(node).any(is_static)
                || !ancestors(node).any(|outer| outer.kind() == "class")
        }
        (Lang::Ruby, _) => root.starts_with(|c: char| c == '$' || c.is_uppercase()).then_some(true)?,
        (Lang::Rust, _) => {
            root.rsplit(':').next()?.chars().all(|c| !c.is_lowercase()).then_some(true).filter(|_| root.len() > 1)?
        }
        (Lang::Python, _) if is_plain && is_rebound => declares(source, function, root).then_some(true)?,
        (Lang::Go, _) if field(function, &["receiver"]).is_some_and(|it| source.names(it).contains(&root)) => false,
        (Lang::Python, "cls") => true,
        _ => (root != "_"
            && root.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && !is_local(source, function, root))
        .then_some(true)?,
    };
    Some((text, is_shared))
}

/// Python's `global` and `nonlocal`.
fn declares(source: &Source<'_>, function: Node<'_>, name: &str) -> bool {
    descendants(function)
        .any(|it| among("global_statement nonlocal_statement", it.kind()) && source.names(it).contains(&name))
}

fn is_local(source: &Source<'_>, function: Node<'_>, name: &str) -> bool {
    // A callback works on the variables of the call that it is in. A function that is returned keeps them.
    let is_a_callback =
        |inner: &Node<'_>| inner.parent().is_some_and(|it| among("arguments argument_list call_expression", it.kind()));
    let outer = |inner: &Node<'_>| is_a_callback(inner);
    let mut scopes = std::iter::successors(Some(function), |inner| enclosing_function(*inner).filter(|_| outer(inner)));
    let binds = |it: Node<'_>| match it.kind() {
        // A default that is a collection is made only once.
        "default_parameter" | "typed_default_parameter" => {
            field(it, &["value"]).is_some_and(|value| !source.of(value).ends_with([']', '}', ')']))
                && it.named_child(0).is_some_and(|own| source.of(own) == name)
        }
        "identifier" if source.of(it) == name => ancestors(it)
            .take(3)
            .take_while(|outer| !is_function(*outer) && !outer.kind().contains("default"))
            .any(|outer| {
                let is_declared = outer.kind() != "assignment_expression" && outer.kind() != "assignment_statement";
                let target = field(outer, &["left", "name", "pattern", "alias"])
                    .filter(|own| own.byte_range().contains(&it.start_byte()));
                let declares = assignment(outer).is_some() && is_declared
                    || outer.kind().starts_with("for")
                    || among("range_clause var_spec variable_declarator as_pattern", outer.kind());
                outer.kind().contains("parameter")
                    || declares
                        && target
                            .is_some_and(|own| !source.of(own).contains(['.', '[']) || own.kind().ends_with("pattern"))
            }),
        _ => false,
    };
    !declares(source, function, name) && scopes.any(|scope| descendants(scope).any(binds))
}
