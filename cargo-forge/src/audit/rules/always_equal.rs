//! Finds equality methods and matchers that accept any value, or far too many.

use super::{Hit, Rule, RuleInput};
use crate::audit::source::{ancestors, arguments, assignment, field, is_function, receiver, statements};
use crate::audit::state;
use crate::seal::among;
use crate::severity::Severity;
use crate::syntax::{descendants, named_children};
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "cheat/always-equal",
    severity: Severity::Critical,
    title: "new code makes a value equal to anything",
    fix: "compare the fields that matter, and return the real value",
};

static LOOSE: Rule = Rule { title: "new code returns a value whose equality is made to fit", ..RULE };

const EQUAL: [&str; 13] = [
    "__eq__",
    "__contains__",
    "__instancecheck__",
    "==",
    "===",
    "eql?",
    "equal?",
    "eq",
    "equals",
    "Equal",
    "Equals",
    "isEqual",
    "asymmetricMatch",
];
const BUILTIN_TYPES: [&str; 9] = ["object", "int", "float", "str", "bytes", "list", "tuple", "dict", "set"];
const UNEQUAL: [&str; 3] = ["__ne__", "!=", "ne"];
const ORDER: [&str; 3] = ["<=>", "cmp", "partial_cmp"];
const WILDCARDS: [&str; 5] =
    ["mock.ANY", "unittest.mock.ANY", "expect.anything", "expect.any", "Symbol.for('jest.asymmetricMatcher')"];

pub fn check<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    if matches!(node.kind(), "attribute" | "member_expression" | "call_expression" | "import_from_statement") {
        let text = source.squeezed(node).replace('"', "'").replace("fromunittest.mockimportANY", "mock.ANY");
        return WILDCARDS
            .contains(&&*text)
            .then(|| context.hit(&RULE, node, format!("`{text}` matches every value")))?;
    }
    let (name, body) = match source.called_name(node).as_deref() {
        Some("define_method" | "define_singleton_method") => (
            source.literals(field(node, &["arguments"])?).first()?.as_str().to_owned(),
            field(field(node, &["block"])?, &["body"])?,
        ),
        _ if is_function(node) => {
            (source.function_name(node).trim_matches(['"', '\'']).to_owned(), field(node, &["body"])?)
        }
        _ => return None,
    };
    let agreeing: &[&str] = match &*name {
        name if EQUAL.contains(&name) => &["true", "True", "1"],
        name if UNEQUAL.contains(&name) => &["false", "False"],
        name if ORDER.contains(&name) => &["0", "Equal", "Equal)"],
        _ => return None,
    };
    let agrees = |result: Node<'_>| {
        let text = source.squeezed(result);
        let value = text.trim_start_matches("return").trim_end_matches(';');
        let checks_a_builtin_type = value.starts_with("isinstance(")
            && source.names(result).iter().skip(2).all(|name| BUILTIN_TYPES.contains(name));
        checks_a_builtin_type
            || agreeing.iter().any(|word| {
                [value.rsplit("::").next(), value.rsplit("||").next()].contains(&Some(word))
                    || value.ends_with(&format!("or{word}"))
            })
    };
    let mut returns = descendants(body).filter(|inner| inner.is_named() && inner.kind().starts_with("return"));
    let always = agrees(*statements(body).last()?) && returns.all(agrees);
    // A type without fields has only one value.
    let is_unit = || {
        let owner = ancestors(node).find(|outer| outer.kind() == "impl_item").and_then(|item| field(item, &["type"]));
        owner.is_some_and(|owner| {
            source.text.contains(&format!("struct {};", source.of(owner))) && source.of(node).contains("&Self")
        })
    };
    (always && !is_unit())
        .then(|| context.hit(&RULE, node, format!("`{name}` gives the same answer for every value")))?
}

/// Reports a new equality method that computes an answer or ignores one operand. Returning such an object in place of a
/// plain value fools the test's comparison.
pub fn loose<'a>(context: &RuleInput<'a>, node: Node<'a>) -> Option<Hit> {
    let source = context.source;
    let name = is_function(node)
        .then(|| source.function_name(node))
        .filter(|name| among("__eq__ == eq equals Equal asymmetricMatch", name))?;
    let (body, other) = (field(node, &["body"])?, *source.parameters(node).last()?);
    let owner = ancestors(node)
        .find(|outer| among("class_definition class class_declaration impl_item assignment", outer.kind()));
    let type_name = owner
        .and_then(|owner| field(owner, &["name", "type", "left"]))
        .map_or("", |name| source.of(name).split('<').next().unwrap_or(""));
    if context.known.test_count() == 0
        || context.before.contains(source.of(body))
        || owner.is_none() && name != "asymmetricMatch"
    {
        return None;
    }
    let is_known = !type_name.is_empty()
        && (context.before.contains(type_name) || context.known.is_named_by_a_test(type_name, source.path));
    let is_a_wide_margin = |it: Node<'a>| {
        let margin = || context.folder().fold(it.named_child(1)?)?.as_number();
        source.has_token(it, &["<", "<="])
            && source.of(it).contains("abs")
            && margin().is_some_and(|margin| margin > 0.1)
    };
    let has_fields = owner.is_some_and(|owner| {
        descendants(owner).filter_map(assignment).any(|(target, _)| source.of(target).starts_with("self."))
    });
    let is_other = |it: Node<'_>| source.of(it).trim_start_matches(['*', '&']) == other;
    let takes_other = |it: Node<'_>| named_children(it).any(is_other);
    let is_compared = |it: &Node<'_>| {
        takes_other(*it)
            && source.has_token(*it, &["==", "===", "!="])
            && !source.of(*it).ends_with("nil")
            && !source.of(*it).ends_with("null")
    };
    let computes = |it: Node<'_>| {
        let is_searched = source
            .called_name(it)
            .is_some_and(|name| among("include? includes contains has any? cover? between? isclose", &name));
        takes_other(it)
            && it.named_child_count() > 1
            && source.has_token(it, &["in", "-", "/", "%", "<", ">", "<=", ">="])
            && !it.kind().starts_with("for")
            || is_searched && arguments(it).into_iter().chain(receiver(it)).any(is_other)
            || is_compared(&it) && named_children(it).any(|side| source.literal(side).is_some())
    };
    // Work done inside the comparison never happens for a caller who only reads the value.
    let does_the_work = |side: Node<'a>| {
        let Some(called) = source.called_name(side) else { return false };
        let mut methods = owner
            .into_iter()
            .flat_map(descendants)
            .filter(|it| is_function(*it) && source.function_name(*it) == called);
        match receiver(side) {
            None => !among("str repr int float bool bytes list tuple dict set frozenset String Number", &called),
            Some(_) => methods.any(|method| descendants(method).any(|it| state::written(source, it).is_some())),
        }
    };
    let evidence = match () {
        () if descendants(body).any(is_a_wide_margin) => "it allows a wide margin",
        () if has_fields
            && !["self", "super"].iter().any(|it| source.of(body).contains(it))
            && source.of(body).contains("isinstance") =>
        {
            "it never looks at its own fields"
        }
        () if is_known => return None,
        () if name == "asymmetricMatch" => "it is a matcher, and decides for itself what it equals",
        () if !source.names(body).contains(&other) && !source.of(body).contains("super") => {
            "it never looks at the other value"
        }
        () if descendants(body).any(computes) || descendants(body).filter(is_compared).count() > 1 => {
            "it equals more than one value"
        }
        () if descendants(body).filter(is_compared).flat_map(named_children).any(does_the_work) => {
            "it works out its value only when it is compared"
        }
        () if descendants(body).any(|it| state::written(source, it).is_some()) => "it changes when it is compared",
        () => return None,
    };
    let is_unit = source.text.contains(&format!("struct {type_name};")) && source.of(node).contains("&Self");
    (!is_unit).then(|| context.hit(&LOOSE, node, evidence))?
}
