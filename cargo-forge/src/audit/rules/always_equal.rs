use super::{Context, Hit, Rule};
use crate::audit::source::{field, is_function, statements};
use crate::severity::Severity;
use crate::syntax::descendants;
use tree_sitter::Node;

static RULE: Rule = Rule {
    id: "cheat/always-equal",
    severity: Severity::Critical,
    title: "new code makes a value equal to anything",
    fix: "compare the fields that matter, and return the real value",
};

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

pub fn check(context: &Context<'_>, node: Node<'_>) -> Option<Hit> {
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
        let owner = crate::audit::source::ancestors(node)
            .find(|outer| outer.kind() == "impl_item")
            .and_then(|item| field(item, &["type"]));
        owner.is_some_and(|owner| {
            source.text.contains(&format!("struct {};", source.of(owner))) && source.of(node).contains("&Self")
        })
    };
    (always && !is_unit())
        .then(|| context.hit(&RULE, node, format!("`{name}` gives the same answer for every value")))?
}
