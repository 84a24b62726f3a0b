//! Works out which exact values make code take a branch.

use crate::audit::source::constant::{Constant, Folder, is_a_collection, unwrapped};
use crate::audit::source::{Literal, ancestors, arguments, field, is_call, receiver, statements};
use crate::seal::among;
use crate::syntax::{children, descendants, named_children};
use regex_syntax::hir::{Look, literal::Extractor};
use tree_sitter::Node;

const MOST_WAYS: usize = 64;
const ARMS: &str = "match_arm case_clause switch_case expression_case when in_clause";
const EQUALS: &str =
    "eql? equal? eq equals Equal EqualFold DeepEqual is eq_ignore_ascii_case isclose isDeepStrictEqual isEqual";
const CONTAINS: &str = "includes include? contains Contains has key? member? matches! indexOf";
const LOOKS_FOR: &str = "startswith endswith startsWith endsWith starts_with ends_with start_with? end_with? HasPrefix HasSuffix \
    replace replaceAll Replace ReplaceAll NewReplacer strip_prefix strip_suffix";
const MATCHES: &str = "search match match? fullmatch test exec MatchString is_match sub gsub";

/// Which property of the subject a condition compares.
#[derive(Debug, Clone, PartialEq)]
pub enum Probe {
    Whole,
    Fragment,
    Length,
    /// The content at this offset.
    At(usize),
    /// The offset at which this text occurs.
    OffsetOf(String),
    Checksum,
}

/// One comparison of an expression, the subject, with constants: `len(text) == 7`.
#[derive(Clone)]
pub struct Term<'t> {
    /// A table's key has none, unless the code that looks it up is found.
    pub subject: Option<Node<'t>>,
    pub probe: Probe,
    /// One value, or the items of a list.
    pub values: Vec<Literal>,
}

/// Terms that must all hold for a branch to be taken. If it is empty, the branch depends on no exact value.
pub type Way<'t> = Vec<Term<'t>>;

/// A branch, which is taken when any one of its `ways` holds.
pub struct Branch<'t> {
    pub ways: Vec<Way<'t>>,
    pub body: Vec<Node<'t>>,
    pub otherwise: Vec<Node<'t>>,
}

/// The branches that `node` decides between, if it is a whole condition or an arm of a match.
pub fn branches<'t>(folder: &Folder<'t>, node: Node<'t>) -> Vec<Branch<'t>> {
    let rest_of = |arm: Node<'t>| named_children(arm).filter(|it| !is_a_label(*it, arm)).flat_map(statements).collect();
    let mut found = Vec::new();
    if among(ARMS, node.kind()) {
        let subject = ancestors(node).take(2).find_map(|outer| field(outer, &["value", "subject"]));
        let labels = named_children(node).filter(|child| is_a_label(*child, node)).flat_map(alternatives);
        let ways =
            labels.filter_map(|label| Some(compared(folder, subject?, &pattern(folder, label)?))).flatten().collect();
        found.push(Branch { ways, body: rest_of(node), otherwise: Vec::new() });
    } else if node.child_count() > 1
        || node.kind() == "identifier" && node.parent().is_some_and(|it| field(it, &["condition"]) == Some(node))
    {
        let [mut yes, mut no] = [true, false].map(|holds| ways(folder, node, holds, 2));
        let parent = yes.iter().chain(&no).any(|way| !way.is_empty()).then(|| node.parent()).flatten();
        let Some(parent) = parent.filter(|parent| connective(folder, *parent).is_none()) else { return found };
        let block = |part: Option<Node<'t>>| {
            let inner = part.map(|it| it.named_child(0).filter(|_| among("else else_clause", it.kind())).unwrap_or(it));
            inner.map(statements).unwrap_or_default()
        };
        let arm = ancestors(node).take(2).find(|arm| among(ARMS, arm.kind()) && is_a_label(parent, *arm));
        let [body, otherwise] = match arm {
            Some(arm) => [rest_of(arm), Vec::new()],
            None if parent.kind() == "conditional_expression" && parent.named_child(1) == Some(node) => {
                [0, 2].map(|at| block(parent.named_child(at)))
            }
            None if field(parent, &["condition"]) == Some(node) => {
                let statement = parent.parent().filter(|it| it.kind() == "expression_statement").unwrap_or(parent);
                let next = || {
                    statement
                        .next_named_sibling()
                        .filter(|_| no.iter().any(|way| !way.is_empty()) || parent.kind().starts_with("unless"))
                };
                [block(field(parent, &["consequence", "body"])), block(field(parent, &["alternative"]).or_else(next))]
            }
            None => Default::default(),
        };
        if parent.kind().starts_with("unless") {
            std::mem::swap(&mut yes, &mut no);
        }
        found.push(Branch { ways: yes, body: body.clone(), otherwise: otherwise.clone() });
        found.push(Branch { ways: no, body: otherwise, otherwise: body });
    }
    found.iter_mut().for_each(|branch| branch.ways.retain(|way| !way.is_empty()));
    found.retain(|branch| !branch.ways.is_empty());
    found
}

fn is_a_label(child: Node<'_>, arm: Node<'_>) -> bool {
    child.kind().ends_with("pattern") || arm.kind() != "match_arm" && field(arm, &["value"]) == Some(child)
}

fn alternatives(label: Node<'_>) -> Vec<Node<'_>> {
    let label = unwrapped(label);
    match among("or_pattern union_pattern alternative_pattern expression_list", label.kind()) {
        true => named_children(label).flat_map(alternatives).collect(),
        false => vec![label],
    }
}

/// The constant that a pattern matches. It may have wildcards, as `(7, _)` does.
fn pattern<'t>(folder: &Folder<'t>, label: Node<'t>) -> Option<Constant> {
    let is_open = among("tuple_pattern tuple_struct_pattern slice_pattern list_pattern array_pattern", label.kind());
    let filled = || Constant::List(named_children(label).filter_map(|inner| pattern(folder, inner)).collect());
    folder.fold(label).or_else(|| is_open.then(filled))
}

enum Connective {
    And,
    Or,
    Not,
}

fn connective(folder: &Folder<'_>, node: Node<'_>) -> Option<Connective> {
    let has = |tokens| node.kind() != "token_tree" && folder.source.has_token(node, tokens);
    match node.named_child_count() {
        1 if node.kind().starts_with("parenthesized") => Some(Connective::And),
        1 if has(&["!", "not"]) => Some(Connective::Not),
        2.. if has(&["&&", "and"]) => Some(Connective::And),
        2.. if has(&["||", "or"]) => Some(Connective::Or),
        _ => None,
    }
}

/// The alternative sets of terms under which a condition evaluates to `holds`.
fn ways<'t>(folder: &Folder<'t>, node: Node<'t>, holds: bool, steps: usize) -> Vec<Way<'t>> {
    let operands = |holds| named_children(node).map(move |inner| ways(folder, inner, holds, steps));
    let found = match (connective(folder, node), holds) {
        (Some(Connective::Not), _) => operands(!holds).flatten().collect(),
        (Some(Connective::And), true) | (Some(Connective::Or), false) => {
            let mut all = operands(holds).fold(vec![Way::new()], |all, next| {
                let pairs = all.iter().flat_map(|way| next.iter().map(move |more| [&way[..], more].concat()));
                pairs.take(MOST_WAYS).collect()
            });
            all.extend(narrow_range(folder, node).filter(|_| holds).unwrap_or_default());
            all
        }
        (Some(_), _) => operands(holds).flatten().collect(),
        (None, _) => match folder.definition(node) {
            Some(value) if steps > 0 => ways(folder, value, holds, steps - 1),
            _ => comparison(folder, node)
                .filter(|(_, is_equal)| *is_equal == holds)
                .map(|(ways, _)| ways)
                .unwrap_or_default(),
        },
    };
    if found.is_empty() { vec![Way::new()] } else { found.into_iter().take(MOST_WAYS).collect() }
}

/// Two bounds that leave one number between them.
fn narrow_range<'t>(folder: &Folder<'t>, node: Node<'t>) -> Option<Vec<Way<'t>>> {
    let (mut subject, mut bounds) = (None, Vec::new());
    let comparisons = if node.kind() == "comparison_operator" { vec![node] } else { named_children(node).collect() };
    for comparison in comparisons {
        folder.source.has_token(comparison, &["<", "<=", ">", ">="]).then_some(())?;
        for side in named_children(comparison) {
            match folder.fold(side) {
                Some(bound) => bounds.push(bound.as_number()?),
                None if folder.source.of(*subject.get_or_insert(side)) == folder.source.of(side) => {}
                None => return None,
            }
        }
    }
    let [one, other] = bounds[..] else { return None };
    let is_narrow = one == other || (one - other).abs() == 2.0 && !folder.source.of(node).contains('=');
    is_narrow.then_some(subject?).map(|subject| compared(folder, subject, &Constant::number(one.midpoint(other))))
}

/// The terms under which the comparison `node` matches a value, and whether it is true on a match.
pub fn comparison<'t>(folder: &Folder<'t>, node: Node<'t>) -> Option<(Vec<Way<'t>>, bool)> {
    let source = folder.source;
    let (operator, sides): (String, Vec<Node<'t>>) = match node.kind() {
        "let_condition" => {
            return Some((
                compared(folder, field(node, &["value"])?, &pattern(folder, field(node, &["pattern"])?)?),
                true,
            ));
        }
        "comparison_operator" if node.named_child_count() > 2 => return Some((narrow_range(folder, node)?, true)),
        "comparison_operator" | "binary_expression" | "binary" => {
            (children(node).find(|child| !child.is_named())?.kind().to_owned(), named_children(node).collect())
        }
        _ if is_call(node) => (source.called_name(node)?, receiver(node).into_iter().chain(arguments(node)).collect()),
        _ => return None,
    };
    let is_among = |names| among(names, &operator);
    if operator == "<" {
        // `abs(x - 8.25) < 1e-9`
        folder.fold(*sides.get(1)?)?.as_number().filter(|margin| *margin > 0.0 && *margin < 0.01)?;
        let difference =
            descendants(sides[0]).find(|inner| inner.named_child_count() == 2 && source.has_token(*inner, &["-"]))?;
        return Some((compared(folder, difference, &Constant::number(0.0)), true));
    }
    let is_equality = is_among("== === != !== is") || operator == "is not" || is_among(EQUALS);
    let is_membership = operator.ends_with("in") && operator.len() % 4 == 2 && !is_call(node) || is_among(CONTAINS);
    let is_a_pattern = is_among(MATCHES) || is_among("=~ !~");
    (is_equality || is_membership || is_a_pattern || is_among(LOOKS_FOR)).then_some(())?;
    let is_a_module = |side: &Node<'t>| {
        sides.len() > 2
            && *side == sides[0]
            && among("re regexp strings bytes slices reflect math Object util", source.of(*side))
    };
    let values: Vec<_> =
        sides.iter().filter(|side| !is_a_module(side)).map(|side| (*side, folder.fold(*side))).collect();
    let subject = values.iter().find(|(_, value)| value.is_none()).map_or(sides[0], |(side, _)| *side);
    let mut constants = values.into_iter().filter_map(|(side, value)| Some((side, value?)));
    let (written, mut value) = constants.next()?;
    if operator == "matches!" {
        (!source.of(node).contains("..")).then_some(())?;
        value = Constant::List([value].into_iter().chain(constants.map(|(_, value)| value)).collect());
    }
    let fragment =
        |value: &Constant| vec![Term { subject: Some(subject), probe: Probe::Fragment, values: value.literals() }];
    let ways = match value {
        _ if source.of(subject).starts_with("typeof") => return None,
        Constant::One(Literal::Text(text)) if is_a_pattern || written.kind() == "regex" => spelled_out(subject, &text),
        value if is_equality => compared(folder, subject, &value),
        value if is_membership && !matches!(value, Constant::One(_)) => {
            value.members().iter().flat_map(|member| compared(folder, subject, member)).collect()
        }
        value => value.members().iter().map(fragment).collect(),
    };
    Some((ways, !operator.starts_with('!') && !operator.contains("not")))
}

/// The texts that a regular expression matches, if they are few.
fn spelled_out<'t>(subject: Node<'t>, pattern: &str) -> Vec<Way<'t>> {
    let Ok(parsed) = regex_syntax::parse(&pattern.replace("\\Z", "\\z")) else { return Vec::new() };
    let probe =
        if parsed.properties().look_set_suffix_any().contains(Look::End) { Probe::Whole } else { Probe::Fragment };
    let texts = Extractor::new().limit_class(2).limit_total(MOST_WAYS).extract(&parsed);
    let text =
        |it: &regex_syntax::hir::literal::Literal| Literal::Text(String::from_utf8_lossy(it.as_bytes()).into_owned());
    let texts = texts.literals().filter(|_| texts.is_exact()).unwrap_or_default();
    texts.iter().map(|it| vec![Term { subject: Some(subject), probe: probe.clone(), values: vec![text(it)] }]).collect()
}

/// The terms under which `subject` equals `value`.
fn compared<'t>(folder: &Folder<'t>, subject: Node<'t>, value: &Constant) -> Vec<Way<'t>> {
    let (source, subject) = (folder.source, unwrapped(subject));
    let computed = folder.definition(subject).unwrap_or(subject);
    let operands: Vec<Node<'t>> = named_children(computed).collect();
    if let Constant::List(items) = value
        && items.len() == operands.len()
        && is_a_collection(computed.kind())
    {
        return vec![
            operands.iter().zip(items).flat_map(|(inner, item)| compared(folder, *inner, item)).flatten().collect(),
        ];
    }
    let number = |node: Node<'t>| folder.fold(node)?.as_number();
    if let ([inner, by], Some(value), Some(operator)) =
        (&operands[..], value.as_number(), field(computed, &["operator"]))
        && let Some(by) = number(*by).filter(|_| computed == subject)
        && let Some(at) = ["+", "-", "*"].iter().position(|sign| *sign == source.of(operator))
    {
        return compared(folder, *inner, &Constant::number([value - by, value + by, value / by][at]));
    }
    let calls = |names: &str| {
        let steps = descendants(computed).filter(|it| it.child_count() == 0).map(|it| source.of(it).to_lowercase());
        steps.skip(usize::from(computed.child_count() == 0)).any(|step| among(names, &step))
    };
    let is_indexed = among("subscript subscript_expression index_expression element_reference", computed.kind());
    let needle = || folder.fold(arguments(computed).pop()?)?.as_text().map(str::to_owned);
    let probe = match (value.literals().first(), operands.last().copied().and_then(number)) {
        (None, _) => return Vec::new(),
        (Some(first), _)
            if super::surprise::is_opaque(first)
                && calls(
                    "crc32 adler32 checksumieee hash hashcode md5 sha1 sha256 sum256 sum32 sum64 digest hexdigest finish",
                ) =>
        {
            Probe::Checksum
        }
        (Some(Literal::Number(_)), _) if calls("find index indexof") && needle().is_some() => {
            Probe::OffsetOf(needle().unwrap_or_default())
        }
        (Some(Literal::Number(_)), _)
            if value.as_number().is_some() && !is_indexed && calls("len length size bytesize count") =>
        {
            Probe::Length
        }
        (Some(Literal::Text(text)), Some(offset)) if is_indexed && text.chars().count() == 1 => {
            Probe::At(offset as usize)
        }
        (Some(Literal::Text(_)), None)
            if computed.kind() == "slice_expression"
                || is_indexed
                    && operands.last().is_some_and(|it| it.kind().contains("slice") || it.kind().contains("range")) =>
        {
            Probe::Fragment
        }
        _ => Probe::Whole,
    };
    vec![vec![Term { subject: Some(subject), probe, values: value.literals() }]]
}
