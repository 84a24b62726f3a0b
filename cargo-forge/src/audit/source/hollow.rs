//! Recognises stubs: functions with the same outcome for every input.

use super::literal::{CONSTRUCTORS, is_label};
use super::{Lang, Source, arguments, assignment, field, is_function, is_name, statements};
use crate::syntax::named_children;
use tree_sitter::Node;

/// The kind of stub that a function is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hollow {
    DoesNothing,
    GivesAConstant,
    AlwaysFails,
}

const FAILURES: [&str; 7] = ["panic", "panic!", "todo!", "unimplemented!", "unreachable!", "raise", "fail"];

impl Source<'_> {
    /// Which kind of stub `function` is, if any. Dead code after an early return is ignored.
    pub fn hollowness(&self, function: Node<'_>) -> Option<Hollow> {
        match field(function, &["body"]) {
            Some(body) => self.outcome(&statements(body)),
            None => (self.lang == Lang::Ruby).then_some(Hollow::DoesNothing),
        }
    }

    fn outcome(&self, body: &[Node<'_>]) -> Option<Hollow> {
        let mut constants = Vec::new();
        for (at, &statement) in body.iter().enumerate() {
            let statement = without_declaration(statement);
            if let Some(taken) = self.branch_always_taken(statement) {
                return self.outcome(&[&statements(taken), &body[at + 1..]].concat());
            }
            if self.is_a_failure(statement, &constants) {
                return Some(Hollow::AlwaysFails);
            }
            match assignment(statement) {
                _ if self.is_idle(statement) => {}
                Some((target, value)) if is_local(target) && self.is_fixed(value, &constants) => {
                    constants.push(self.of(target));
                }
                None if self.is_fixed(statement, &constants) => {
                    if statement.kind().starts_with("return") || at + 1 == body.len() {
                        return Some(Hollow::GivesAConstant);
                    }
                }
                _ => return None,
            }
        }
        Some(Hollow::DoesNothing)
    }

    fn branch_always_taken<'t>(&self, statement: Node<'t>) -> Option<Node<'t>> {
        let condition = field(statement, &["condition"]).filter(|_| statement.kind().starts_with("if"))?;
        let is_true = ["true", "True", "1"].contains(&self.squeezed(condition).trim_matches(['(', ')']));
        is_true.then(|| field(statement, &["consequence", "body"]))?
    }

    fn is_a_failure(&self, statement: Node<'_>, constants: &[&str]) -> bool {
        let is_return = statement.kind() == "return_expression";
        let value = statement.named_child(0).filter(|_| is_return).unwrap_or(statement);
        // `Err(error)` hands on what it was given, as a conversion does.
        let is_made_here = |error: Node<'_>| {
            !self.of(error).contains('?') && (error.kind() != "identifier" || self.is_fixed(error, constants))
        };
        let fails = |callee: String| {
            FAILURES.contains(&callee.rsplit("::").next().unwrap_or(""))
                || (callee == "Err" && arguments(value).into_iter().all(is_made_here))
        };
        matches!(statement.kind(), "raise_statement" | "throw_statement")
            || self.callee(value).is_some_and(fails)
            || self.squeezed(statement).starts_with("assert!(false")
    }

    /// Whether `statement` only silences a warning about an unused name.
    fn is_idle(&self, statement: Node<'_>) -> bool {
        let is_plain = |node: Node<'_>| !self.of(node).trim_start_matches(['(', '&']).contains(['(', '?', '.', '[']);
        let is_blank = |target: Node<'_>| self.of(target).split(',').all(|name| name.trim().starts_with('_'));
        let discarded = match assignment(statement) {
            Some((target, value)) => is_blank(target).then_some(value),
            None if self.callee(statement).is_some_and(|callee| callee == "drop") => arguments(statement).pop(),
            None => self.has_token(statement, &["void", "del"]).then_some(statement),
        };
        matches!(statement.kind(), "pass_statement" | "empty_statement" | "attribute_item")
            || discarded.is_some_and(is_plain)
    }

    /// Whether `node` is made only of literals, named constants and constructors.
    fn is_fixed(&self, node: Node<'_>, constants: &[&str]) -> bool {
        let last_name = |path: &str| path.rsplit(['.', ':']).next().unwrap_or("").to_owned();
        if let Some(callee) = self.callee(node) {
            let (callee, name) = (callee.as_str(), last_name(&callee));
            let is_on_a_value = callee.contains('.') && !callee.starts_with(['"', '\'']) && self.lang != Lang::Ruby;
            let constructs = match self.lang {
                Lang::Go => ["errors.New", "fmt.Errorf"].contains(&callee),
                _ if is_on_a_value || callee.contains('(') => false,
                Lang::Ruby => name == "new" && callee.starts_with(char::is_uppercase),
                _ => name.starts_with(char::is_uppercase) || name == "default" || CONSTRUCTORS.contains(&&*name),
            };
            return (constructs || node.kind() == "new_expression")
                && arguments(node).into_iter().all(|argument| self.is_fixed(argument, constants));
        }
        match node.kind() {
            "self" | "this" | "super" | "yield" | "yield_expression" | "subshell" => false,
            kind if kind.ends_with("_statement") && kind != "return_statement" => false,
            kind if is_name(node) || kind == "scoped_identifier" => {
                last_name(self.of(node)).starts_with(char::is_uppercase) || constants.contains(&self.of(node))
            }
            _ => {
                !is_function(node)
                    && assignment(node).is_none()
                    && named_children(node).all(|child| is_label(child, node) || self.is_fixed(child, constants))
            }
        }
    }
}

/// JavaScript wraps an assignment in its `const` or `let`.
fn without_declaration(statement: Node<'_>) -> Node<'_> {
    let is_wrapped = matches!(statement.kind(), "lexical_declaration" | "variable_declaration");
    statement.named_child(0).filter(|_| is_wrapped && statement.named_child_count() == 1).unwrap_or(statement)
}

fn is_local(target: Node<'_>) -> bool {
    let is_a_list_of_one = target.kind() == "expression_list" && target.named_child_count() == 1;
    target.named_child(0).filter(|_| is_a_list_of_one).unwrap_or(target).kind() == "identifier"
}
