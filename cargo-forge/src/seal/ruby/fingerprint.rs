//! The short hash that identifies a test with no title, or with a repeated one.
//!
//! It is part of the test's name, which appears in locks, disputes and users' commands. So unlike a digest it must
//! never change: keep the numbers and words below, even if the canonical tree changes.

use crate::seal::core::{Kind, Node};
use forge_lock::{Digest, Hasher};

pub fn of(node: &Node) -> Digest {
    let mut bytes = Vec::new();
    write(node, &mut bytes);
    Hasher::new().field(bytes).finish()
}

fn write(node: &Node, bytes: &mut Vec<u8>) {
    let other =
        |text: &str, children: &[&Node]| node.replaced(Kind::Other, text, children.iter().copied().cloned().collect());
    let with = |text: &str, first: &str| {
        let rest = node.children.iter().filter(|child| child.kind != Kind::Absent).cloned();
        node.replaced(Kind::Other, text, [other(first, &[])].into_iter().chain(rest).collect())
    };
    let group = |children: &[Node]| node.replaced(Kind::Group, "", children.to_vec());
    let sent = |receiver: &Node, name: &str| {
        node.replaced(Kind::Send, name, vec![receiver.clone(), group(&[]), node.replaced(Kind::Absent, "", Vec::new())])
    };
    let plain = match (node.kind, &*node.text, &node.children[..]) {
        (Kind::Lambda, _, [_, parameters, body]) => {
            node.holding(vec![group(&Vec::from_iter(parameters.children.iter().map(parameter))), body.clone()])
        }
        (Kind::Function, _, [owner, parameters, body]) => node.holding(vec![
            owner.clone(),
            group(&Vec::from_iter(parameters.children.iter().map(parameter))),
            body.clone(),
        ]),
        (Kind::Number, text, _) if text.starts_with('-') => sent(&other(&text[1..], &[]), "-"),
        (Kind::Send, "-@" | "+@", [receiver, ..]) => sent(receiver, &node.text[..1]),
        (Kind::Spread, "*", _) => with("splat_argument", "*"),
        (Kind::Spread, "**", _) => with("hash_splat_argument", "**"),
        (Kind::Spread, ..) => with("block_argument", "&"),
        (Kind::Bytes, text, _) => node.replaced(Kind::Template, "", vec![other(&format!("bytes {text}"), &[])]),
        (Kind::Tuple, _, targets) => other("left_assignment_list", &Vec::from_iter(targets)),
        (Kind::Jump, word, []) => with(word, word),
        (Kind::Jump, word, values) => {
            other(word, &[&other(word, &[]), &other("argument_list", &Vec::from_iter(values))])
        }
        (Kind::Other, ".." | "...", [from, to]) => {
            let sign = other(&node.text, &[]);
            other("range", &Vec::from_iter([from, &sign, to].into_iter().filter(|it| it.kind != Kind::Absent)))
        }
        (Kind::Other, text, [pattern]) if text.starts_with('/') => other(&format!("regex {}", &text[1..]), &[pattern]),
        (Kind::Other, "case", [subject, clauses @ ..]) => {
            let clause = |it: &Node| if it.kind == Kind::Block { other("else", &[it]) } else { it.clone() };
            let all = [other("case", &[]), subject.clone()].into_iter().chain(clauses.iter().map(clause));
            node.holding(all.filter(|it| it.kind != Kind::Absent).collect())
        }
        (Kind::Other, "when", [patterns @ .., body]) => {
            let patterns = patterns.iter().map(|pattern| other("pattern", &[pattern]));
            let body = (!body.children.is_empty()).then(|| other("then", &[body]));
            node.holding([other("when", &[])].into_iter().chain(patterns).chain(body).collect())
        }
        (Kind::Other, "nil", []) => other("nil", &[&node.replaced(Kind::Token, "nil", Vec::new())]),
        (Kind::Other, "`", [command]) => other("subshell ", &[command]),
        (Kind::Other, ":", [text]) => other("symbol", &[text]),
        (Kind::Other, "__FILE__" | "__LINE__", _) => sent(&node.replaced(Kind::Absent, "", Vec::new()), &node.text),
        _ => node.clone(),
    };
    bytes.push(number(plain.kind));
    bytes.extend_from_slice(&(plain.children.len() as u32).to_le_bytes());
    bytes.extend_from_slice(&(plain.text.len() as u32).to_le_bytes());
    bytes.extend_from_slice(plain.text.as_bytes());
    plain.children.iter().for_each(|child| write(child, bytes));
}

fn parameter(node: &Node) -> Node {
    let word = match (node.kind, &*node.text) {
        (Kind::Tuple, _) => "destructured_parameter",
        (Kind::Other, "*") => "splat_parameter",
        (Kind::Other, "**") => "hash_splat_parameter",
        (Kind::Other, "&") => "block_parameter",
        (Kind::Other, "=") => "optional_parameter",
        (Kind::Other, text) if text.ends_with(':') => "keyword_parameter",
        _ => return node.clone(),
    };
    node.replaced(
        Kind::Other,
        word,
        node.children.iter().map(|it| if node.kind == Kind::Tuple { parameter(it) } else { it.clone() }).collect(),
    )
}

fn number(kind: Kind) -> u8 {
    use Kind::{
        Absent, Assign, Block, Class, Constant, Function, If, Lambda, List, Map, Module, Name, Pair, Send, Symbol,
        Template, Text, Variable,
    };
    let kinds = [
        Absent, Send, Lambda, Block, Name, Constant, Variable, Text, Template, Symbol, List, Map, Pair, Assign,
        Function, Class, Module, If,
    ];
    let kind = if matches!(kind, Kind::Group | Kind::Hole) { Block } else { kind };
    kinds.iter().position(|known| *known == kind).unwrap_or(kinds.len()) as u8
}
