//! Constant folding: the value that an expression has whatever the input.

use super::literal::{CONSTRUCTORS, is_label};
use super::{Literal, Source, arguments, assignment, field, is_function, is_name, receiver};
use crate::seal::among;
use crate::syntax::{descendants, named_children};
use std::collections::HashMap;
use std::ops::Range;
use tree_sitter::Node;

/// How many names are followed to their definitions, which also ends a cycle of them.
const MOST_STEPS: usize = 4;

/// A value that is known without running the code.
#[derive(Debug, Clone, PartialEq)]
pub enum Constant {
    /// A number may have a sign here.
    One(Literal),
    List(Vec<Constant>),
    Map(Vec<(Constant, Constant)>),
    /// A truth value, a null or the like.
    Plain,
}

impl Constant {
    pub fn number(value: f64) -> Self {
        Self::One(Literal::Number(value.to_string()))
    }

    pub fn as_number(&self) -> Option<f64> {
        let Self::One(Literal::Number(number)) = self else { return None };
        number.parse().ok()
    }

    pub fn as_text(&self) -> Option<&str> {
        let Self::One(Literal::Text(text)) = self else { return None };
        Some(text)
    }

    /// Its numbers and strings, in order.
    pub fn literals(&self) -> Vec<Literal> {
        match self {
            Self::One(Literal::Number(number)) => vec![Literal::Number(number.trim_start_matches('-').to_owned())],
            Self::One(text) => vec![text.clone()],
            Self::List(items) => items.iter().flat_map(Self::literals).collect(),
            Self::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key.literals(), value.literals()].concat()).collect()
            }
            Self::Plain => Vec::new(),
        }
    }

    /// The values that a membership test on it, such as `x in …`, compares with.
    pub fn members(self) -> Vec<Self> {
        match self {
            Self::List(items) => items,
            Self::Map(entries) => entries.into_iter().map(|(key, _)| key).collect(),
            one => vec![one],
        }
    }
}

impl From<&serde_json::Value> for Constant {
    fn from(value: &serde_json::Value) -> Self {
        use serde_json::Value;
        match value {
            Value::Number(number) => Self::One(Literal::of_token(&number.to_string())),
            Value::String(text) => Self::One(Literal::Text(text.clone())),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => Self::Map(
                entries.iter().map(|(key, value)| (Self::One(Literal::of_token(key)), value.into())).collect(),
            ),
            Value::Null | Value::Bool(_) => Self::Plain,
        }
    }
}

/// A place that gives a name a value: an assignment, an update or a parameter.
struct Definition<'t> {
    /// The function that it is in.
    scope: Option<Range<usize>>,
    value: Option<Node<'t>>,
}

/// Evaluates the constant expressions of one file.
pub struct Folder<'t> {
    pub source: &'t Source<'t>,
    definitions: HashMap<&'t str, Vec<Definition<'t>>>,
    elsewhere: &'t dyn Fn(&str) -> Option<Constant>,
}

impl<'t> Folder<'t> {
    /// `elsewhere` gives the constants of other files.
    pub fn new(source: &'t Source<'t>, elsewhere: &'t dyn Fn(&str) -> Option<Constant>) -> Self {
        let (mut definitions, mut scopes): (HashMap<_, Vec<_>>, Vec<Range<usize>>) = Default::default();
        for node in descendants(source.root()).filter(|node| node.child_count() > 1) {
            scopes.retain(|scope| scope.contains(&node.start_byte()));
            let given: Vec<(&str, Option<Node<'t>>)> = match (super::update(node), assignment(node)) {
                (Some(target), _) => vec![(source.of(target), None)],
                (_, Some((target, _))) if source.of(target).contains(',') => {
                    source.names(target).into_iter().map(|name| (name, None)).collect()
                }
                (_, Some((target, value))) => {
                    vec![(source.of(target), Some(value).filter(|_| !node.kind().starts_with("assignment_")))]
                }
                _ if is_function(node) => {
                    scopes.push(node.byte_range());
                    source.parameters(node).into_iter().map(|name| (name, None)).collect()
                }
                _ => continue,
            };
            for (name, value) in given {
                definitions.entry(name).or_default().push(Definition { scope: scopes.last().cloned(), value });
            }
        }
        Self { source, definitions, elsewhere }
    }

    /// The constants that other files may use.
    pub fn exported(&self) -> impl Iterator<Item = (String, Constant)> {
        self.definitions.iter().filter_map(|(name, places)| match places[..] {
            [Definition { scope: None, value: Some(value) }] => Some(((*name).to_owned(), self.fold(value)?)),
            _ => None,
        })
    }

    /// The expression that a name stands for, if it is given only one.
    pub fn definition(&self, name: Node<'t>) -> Option<Node<'t>> {
        let all = self.definitions.get(self.word(name)?)?;
        let mut visible =
            all.iter().filter(|it| it.scope.as_ref().is_none_or(|scope| scope.contains(&name.start_byte())));
        let only = visible.next().filter(|_| visible.next().is_none())?;
        only.value.filter(|_| all.len() == 1 || only.scope.is_some()).map(unwrapped)
    }

    /// A plain name, or the last step of a path to a constant.
    fn word(&self, node: Node<'_>) -> Option<&'t str> {
        let is_path =
            among("attribute member_expression selector_expression scoped_identifier scope_resolution", node.kind());
        let last = (is_path || is_name(node)).then(|| self.source.of(node))?.rsplit(['.', ':']).next()?;
        (is_name(node) || is_path && last.trim_start_matches('_').starts_with(char::is_uppercase)).then_some(last)
    }

    pub fn fold(&self, node: Node<'t>) -> Option<Constant> {
        self.fold_within(node, MOST_STEPS)
    }

    fn fold_within(&self, node: Node<'t>, steps: usize) -> Option<Constant> {
        let (source, node) = (self.source, unwrapped(node));
        let fold = |inner: Node<'t>| self.fold_within(inner, steps);
        if let Some(literal) = source.literal(node) {
            return Some(Constant::One(literal));
        }
        if let Some(word) = self.word(node) {
            return match self.definition(node) {
                Some(value) => self.fold_within(value, steps.checked_sub(1)?),
                None if word == "None" => Some(Constant::Plain),
                None if self.definitions.contains_key(word) || !word.contains(char::is_uppercase) => None,
                None => (self.elsewhere)(word),
            };
        }
        if super::is_call(node) {
            return self.call(node, steps);
        }
        let parts: Vec<Node<'t>> = named_children(node).filter(|child| !is_label(*child, node)).collect();
        match (node.kind(), &parts[..]) {
            (kind, []) if among("true false none null nil undefined boolean_literal", kind) => Some(Constant::Plain),
            ("unary" | "unary_operator" | "unary_expression" | "negative_literal", [inner]) => {
                match source.has_token(node, &["-"]) {
                    true => Some(Constant::number(-fold(*inner)?.as_number()?)),
                    false => fold(*inner).filter(|_| source.has_token(node, &["&", "*"])),
                }
            }
            ("binary" | "binary_operator" | "binary_expression", [left, right]) => {
                operate(&fold(*left)?, source.of(field(node, &["operator"])?), &fold(*right)?)
            }
            ("concatenated_string", _) => joined(&parts.into_iter().map(fold).collect::<Option<Vec<_>>>()?, ""),
            ("composite_literal" | "struct_expression", _) => fold(field(node, &["body"])?),
            ("keyword_argument" | "field_initializer", [.., value]) => fold(*value),
            (_, &[first, ..]) if among("pair keyed_element", first.kind()) => {
                let entry = |pair: Node<'t>| {
                    let key = unwrapped(pair.named_child(0).filter(|_| pair.kind() == first.kind())?);
                    let is_a_field = key.named_child_count() == 0 && !source.of(key).contains(' ');
                    Some((fold(key).or(is_a_field.then_some(Constant::Plain))?, fold(named_children(pair).nth(1)?)?))
                };
                Some(Constant::Map(parts.into_iter().map(entry).collect::<Option<_>>()?))
            }
            (kind, _) if is_a_collection(kind) => {
                Some(Constant::List(parts.into_iter().map(fold).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    fn call(&self, node: Node<'t>, steps: usize) -> Option<Constant> {
        let (source, fold) = (self.source, |inner: Node<'t>| self.fold_within(inner, steps));
        let name = source.called_name(node)?;
        let name = name.strip_prefix("new").filter(|_| node.kind() == "new_expression").unwrap_or(&name);
        let is_a_type = name.starts_with(char::is_uppercase) && !name.contains("Err");
        let converts = "compile MustCompile str int float tuple list encode unwrap parse as_bytes as_slice iter cloned copied collect";
        if !is_a_type && !CONSTRUCTORS.contains(&name) && !among(converts, name) && !among("join chr", name) {
            return None;
        }
        let object = receiver(node).and_then(fold);
        let mut given: Vec<Constant> = arguments(node).into_iter().map(fold).collect::<Option<_>>()?;
        let is_on_a_variable = receiver(node)
            .is_some_and(|it| !among("re regexp", source.of(it)) && !source.of(it).starts_with(char::is_uppercase));
        match (name, object, &given[..]) {
            ("join", Some(Constant::List(items)), [glue]) => joined(&items, glue.as_text()?),
            ("join", Some(glue), [Constant::List(items)]) => joined(items, glue.as_text()?),
            ("chr", _, [code]) => Some(Constant::One(Literal::Text(char::from_u32(code.as_number()? as u32)?.into()))),
            ("join" | "chr", ..) => None,
            (_, Some(object), _) => Some(object),
            _ if is_on_a_variable => None,
            (_, _, [_]) if name != "vec!" => given.pop(),
            _ => Some(Constant::List(given)),
        }
    }
}

pub fn is_a_collection(kind: &str) -> bool {
    let kinds = "list tuple set dictionary array object hash string_array symbol_array literal_value expression_list argument_list \
        array_expression tuple_expression token_tree field_initializer_list tuple_pattern slice_pattern list_pattern array_pattern";
    among(kinds, kind)
}

/// `node` without the brackets, casts and wrappers that do not change its value.
pub fn unwrapped(node: Node<'_>) -> Node<'_> {
    let wrappers = "parenthesized_expression parenthesized_statements expression_list argument_list literal_element case_pattern \
        pattern match_pattern reference_expression expression_statement";
    let is_wrapper = among(wrappers, node.kind()) && node.named_child_count() == 1;
    node.named_child(0)
        .filter(|_| is_wrapper || among("as_expression type_cast_expression", node.kind()))
        .map_or(node, unwrapped)
}

fn joined(items: &[Constant], glue: &str) -> Option<Constant> {
    Some(Constant::One(Literal::Text(items.iter().map(Constant::as_text).collect::<Option<Vec<_>>>()?.join(glue))))
}

fn operate(left: &Constant, operator: &str, right: &Constant) -> Option<Constant> {
    let Some((a, b)) = left.as_number().zip(right.as_number()) else {
        return joined(&[left.clone(), right.clone()], "").filter(|_| operator == "+");
    };
    Some(Constant::number(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => (a / b).floor(),
        "**" => a.powf(b),
        "<<" => a * b.exp2(),
        "^" => (a as i64 ^ b as i64) as f64,
        "|" => (a as i64 | b as i64) as f64,
        _ => return None,
    }))
}
