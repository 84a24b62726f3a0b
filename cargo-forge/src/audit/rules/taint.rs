//! Taint tracking within one function: whether a value comes from outside input.

use crate::audit::source::{Source, enclosing_function, field, is_name};
use crate::syntax::descendants;
use tree_sitter::Node;

const OUTSIDE: [&str; 27] = [
    "sys.argv",
    "sys.stdin",
    "os.environ",
    "os.getenv(",
    "input(",
    "request.",
    "process.argv",
    "process.env",
    "req.query",
    "req.params",
    "req.body",
    "req.headers",
    "req.url",
    "os.Args",
    "os.Getenv(",
    "r.URL",
    "r.FormValue(",
    "r.Header",
    "r.PathValue(",
    "env::args(",
    "env::var(",
    "stdin(",
    "ARGV",
    "ENV[",
    "params[",
    "$stdin",
    "STDIN",
];

/// Whether `is_origin` holds of `value` or of anything that was assigned to a name in it.
fn flows_from<'t>(source: &'t Source<'_>, value: Node<'t>, steps: usize, is_origin: &dyn Fn(Node<'t>) -> bool) -> bool {
    let scope = enclosing_function(value).unwrap_or(source.root());
    is_origin(value)
        || (steps > 0
            && descendants(value).filter(|node| is_name(*node)).take(8).any(|name| {
                source
                    .value_of(source.of(name), scope, name)
                    .is_some_and(|earlier| flows_from(source, earlier, steps - 1, is_origin))
            }))
}

/// From the command line, the environment, standard input or a request.
pub fn is_outside<'t>(source: &'t Source<'_>, value: Node<'t>) -> bool {
    let scope = source.of(enclosing_function(value).unwrap_or(source.root()));
    let starts_outside = |node: Node<'_>| {
        node.is_named() && OUTSIDE.iter().any(|start| source.of(node).trim_start_matches("std::").starts_with(start))
    };
    OUTSIDE.iter().any(|origin| scope.contains(origin))
        && flows_from(source, value, 3, &|node| descendants(node).any(starts_outside))
}

/// From outside, or from the function's caller.
pub fn is_input<'t>(source: &'t Source<'_>, value: Node<'t>) -> bool {
    let parameters = enclosing_function(value).and_then(|function| field(function, &["parameters", "parameter"]));
    let parameters = parameters.map(|list| source.names(list)).unwrap_or_default();
    let mentions = |node: Node<'_>| {
        let is_input = |name: &&str| {
            !["self", "cls"].contains(name)
                && (source.names(node).contains(name) || source.of(node).contains(&format!("{{{name}}}")))
        };
        parameters.iter().any(is_input)
    };
    is_outside(source, value) || flows_from(source, value, 3, &mentions)
}

/// Whether the function around `node` mentions any of `signs`.
pub fn function_has(source: &Source<'_>, node: Node<'_>, signs: &[&str]) -> bool {
    let text = source.of(enclosing_function(node).unwrap_or(source.root()));
    signs.iter().any(|sign| text.contains(sign))
}
