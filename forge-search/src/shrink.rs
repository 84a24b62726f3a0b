//! Proposes plainer versions of a failing program.

use super::generate::Generator;
use super::literals::into_text;
use super::numbers::narrow;
use super::plan::{Int, Pass, Plan, Shape, Slot};
use super::program::{Call, Node, ROOMY_BUFFER};

/// How hard `program` is to read. Shrinking only ever lowers it, so it ends.
pub fn weight(plan: &Plan, program: &Call) -> u64 {
    let mut total = 0;
    program.each_call(&mut |call| total += 400 * (1 + u64::from(plan.ops[call.op].oddness)) + u64::from(call.times));
    let weights = plan.arguments(program).into_iter().map(|(slot, node)| match node {
        Node::Int(value) if plan.shapes[slot.ty] == Shape::Char => char_weight(*value as u32),
        Node::Int(value) => 1 + int_weight(*value, plan.shapes[slot.ty]),
        Node::Float(value) => 1 + float_weight(*value),
        _ if slot.pass == Pass::Mutable && node.is_roomy_buffer() => 0,
        Node::Text(text) => text.chars().map(|char| char_weight(char.into())).sum::<u64>() + empty(text.len()),
        Node::Bytes(bytes) => bytes.iter().map(|&byte| 8 + u64::from(byte.min(2))).sum::<u64>() + empty(bytes.len()),
        Node::Call(_) => 0,
    });
    total + weights.sum::<u64>()
}

/// Ordinary values weigh least, so that a zero or an empty text remains only where it matters.
fn empty(length: usize) -> u64 {
    if length == 0 { 11 } else { 0 }
}

fn char_weight(code: u32) -> u64 {
    match char::from_u32(code) {
        Some('a') => 8,
        Some('0' | '1' | 'A' | ' ') => 9,
        Some('!'..='~') => 10,
        Some('é') => 12,
        Some('€' | '😀' | '\n') => 13,
        _ => 14,
    }
}

fn int_weight(value: i128, shape: Shape) -> u64 {
    let Shape::Int(int) = shape else { return value as u64 };
    let magnitude = if int.signed { value.unsigned_abs() } else { value as u128 };
    let digits = magnitude.to_string();
    match magnitude {
        0 => 1,
        1 if value == 1 => 0,
        2..=64 => magnitude as u64 + u64::from(value < 0),
        _ if int.bits > 8 && (value == int.max() || value == int.min()) => 130,
        _ => 44 + 4 * u64::from(magnitude.ilog2()) + digits.trim_end_matches('0').len() as u64 + u64::from(value < 0),
    }
}

fn float_weight(value: f64) -> u64 {
    match value.abs() {
        0.5 if value > 0.0 => 0,
        // It is the limit of a rate or a share, so it remains only where that matters.
        1.0 if value > 0.0 => 1,
        0.0 => 2 + u64::from(value.is_sign_negative()),
        size if size.is_finite() => size.log10().abs() as u64 + format!("{value:e}").find('e').unwrap_or(0) as u64 + 2,
        _ => 400 + u64::from(value < 0.0),
    }
}

/// `program` with an ordinary number in place of each huge one.
pub fn tamed(plan: &Plan, program: &Call) -> Call {
    let mut tamed = program.clone();
    for (index, (slot, node)) in plan.arguments(program).into_iter().enumerate() {
        match tamed.node_mut(&mut index.clone()).filter(|_| plan.is_huge(slot, node)) {
            Some(Node::Int(value)) => *value = 3,
            Some(Node::Float(value)) => *value = 0.5,
            _ => {}
        }
    }
    tamed
}

/// Programs that end sooner: each inner call, and each step, as the last thing done.
pub fn endings(program: &Call) -> Vec<Call> {
    let mut found = Vec::new();
    program.each_node(&mut |node| {
        let Node::Call(call) = node else { return };
        found.push(Call::new(call.op, call.args.clone()));
        for (index, step) in call.steps.iter().enumerate() {
            let mut receiver = Call { steps: call.steps[..index].to_vec(), ..call.clone() };
            receiver.steps.extend((step.times > 1).then(|| Call { times: step.times - 1, ..step.clone() }));
            found.push(Call::new(step.op, [vec![Node::Call(receiver)], step.args.clone()].concat()));
        }
    });
    found
}

/// What might stand in for `node`, boldest first.
pub fn replacements(generator: &Generator, slot: Slot, node: &Node) -> Vec<Node> {
    match (node, generator.plan.shapes[slot.ty]) {
        (Node::Int(value), Shape::Int(int)) => ints(*value, int).into_iter().map(Node::Int).collect(),
        (Node::Int(_), Shape::Char) => PLAIN_CHARS.map(|char| Node::Int(char as i128)).into(),
        (Node::Int(_), _) => vec![Node::Int(0)],
        (Node::Float(value), shape) => {
            let bits = if shape == Shape::Float(32) { 32 } else { 64 };
            floats(*value).into_iter().map(|value| Node::Float(narrow(value, bits))).collect()
        }
        (Node::Text(text), _) => texts(text).into_iter().map(Node::Text).collect(),
        (Node::Bytes(bytes), _) => {
            let roomy = (slot.pass == Pass::Mutable).then(|| vec![0; ROOMY_BUFFER]);
            let plain = substitutions(bytes, &[0, 1]);
            roomy.into_iter().chain([vec![0]]).chain(deletions(bytes)).chain(plain).map(Node::Bytes).collect()
        }
        (Node::Call(call), _) => calls(generator, slot, call),
    }
}

const PLAIN_CHARS: [char; 8] = ['a', '0', '1', 'A', ' ', 'é', '€', '😀'];

fn calls(generator: &Generator, slot: Slot, call: &Call) -> Vec<Node> {
    let plan = generator.plan;
    let mut found: Vec<Node> = generator.plainest(slot).collect();
    let mut inner: Vec<Call> = Vec::new();
    call.each_node(&mut |node| match node {
        Node::Call(within) if plan.ops[within.op].output.is_some_and(|output| slot.accepts(output)) => {
            inner.push(within.clone());
        }
        _ => {}
    });
    if !call.steps.is_empty() {
        let owned = |other: &Call| plan.ops[other.op].output.is_some_and(|output| output.pass != Pass::Shared);
        let plain = found.iter().filter_map(|node| if let Node::Call(plain) = node { Some(plain) } else { None });
        let with_steps = |other: &Call| Call { steps: [&*other.steps, &call.steps].concat(), ..other.clone() };
        let moved: Vec<Call> = plain.chain(&inner).filter(|other| owned(other)).map(with_steps).collect();
        inner.extend(moved);
    }
    inner.extend(deletions(&call.steps).into_iter().map(|steps| Call { steps, ..call.clone() }));
    for (index, step) in call.steps.iter().enumerate().filter(|(_, step)| step.times > 1) {
        for times in [1, step.times / 2, step.times * 7 / 8, step.times - 1] {
            let mut fewer = call.clone();
            fewer.steps[index].times = times;
            inner.push(fewer);
        }
    }
    if plan.ops[call.op].variadic {
        inner.extend(deletions(&call.args).into_iter().map(|args| Call { args, ..call.clone() }));
    }
    found.extend(inner.into_iter().map(Node::Call));
    found
}

fn ints(value: i128, int: Int) -> Vec<i128> {
    let sign = if int.signed && value < 0 { -1 } else { 1 };
    let powers = (1..=38).map(|power| sign * 10i128.pow(power));
    let rounded = (1..=38).rev().map(|power| value / 10i128.pow(power) * 10i128.pow(power));
    let nearer = [value / 2, value - value / 4, value.wrapping_neg(), value.wrapping_sub(sign), int.max(), int.min()];
    let all = [1, 0, 2, -1, 3, 4, 8].into_iter().chain(powers).chain(rounded).chain(nearer);
    all.filter(|&candidate| int.wrap(candidate) == candidate).collect()
}

fn floats(value: f64) -> Vec<f64> {
    let mut found = vec![0.5, 1.0, 0.0, -1.0, 2.0, value.abs()];
    if value.is_finite() {
        let direction = if value.abs() < 1.0 { -1 } else { 1 };
        let powers = (1..=40).chain([50, 100, 200, 300]).map(|power| format!("1e{}", power * direction));
        let rounded = (0..16).map(|digits| format!("{:.digits$e}", value.abs()));
        found.extend(powers.chain(rounded).filter_map(|text| Some(text.parse::<f64>().ok()?.copysign(value))));
    }
    found
}

fn texts(text: &str) -> Vec<String> {
    let shorter = match text.len() {
        ..=4096 => deletions(&text.chars().collect::<Vec<_>>()).into_iter().map(String::from_iter).collect(),
        _ => deletions(text.as_bytes()).into_iter().map(into_text).collect(),
    };
    let plain = substitutions(&text.chars().collect::<Vec<_>>(), &PLAIN_CHARS).into_iter().map(String::from_iter);
    [vec!["a".to_owned()], shorter, plain.collect()].concat()
}

/// `items` without one stretch, longest stretches first. A long list has only its coarse ones, and its ends, tried.
fn deletions<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let (count, mut found) = (items.len(), Vec::new());
    let halvings = std::iter::successors(Some(count), |length| Some(length / 2)).take_while(|&length| length > 4);
    for length in halvings.chain((1..=4).rev()).filter(|&length| length <= count) {
        let last = count - length;
        let starts: Vec<usize> = match count {
            ..=64 if length <= 4 => (0..=last).collect(),
            _ if count <= 300 || count / length <= 8 => (0..=last).step_by(length).collect(),
            _ => vec![0, last / 2, last],
        };
        found.extend(starts.into_iter().map(|start| [&items[..start], &items[start + length..]].concat()));
    }
    found
}

/// `items` with all of one value, or one item, made plain.
fn substitutions<T: Copy + Ord>(items: &[T], plain: &[T]) -> Vec<Vec<T>> {
    let distinct: std::collections::BTreeSet<T> = items.iter().copied().collect();
    let mut found: Vec<Vec<T>> = plain.iter().map(|&to| vec![to; items.len()]).collect();
    for &to in &plain[..if items.len() > 300 { 1 } else { plain.len() }] {
        for &from in distinct.iter().filter(|&&from| from != to).take(48) {
            found.push(items.iter().map(|&item| if item == from { to } else { item }).collect());
        }
    }
    for index in (0..items.len()).filter(|_| items.len() <= 64) {
        found.push([&items[..index], &plain[..1], &items[index + 1..]].concat());
    }
    found
}
