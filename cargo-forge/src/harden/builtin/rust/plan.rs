//! Tells the search what it can call, where to spend its time, and which literals to start from.

use super::Subject;
use super::api::{Function, Ty};
use super::catalog::{self, Operation, Param, Role};
use super::replay::Replay;
use crate::harden::builtin::Aim;
use crate::harden::lane::Brief;
use crate::paths;
use forge_search::plan::{Op, Pass, Plan, Shape, Slot};
use std::collections::{BTreeSet, HashMap};

const MOST_WORDS: usize = 6000;
const CHANGES: &str = "insert push pop put set remove take replace swap store alloc record increment decrement fetch";

/// The types and operations alone.
pub fn outline(operations: &[Operation]) -> Plan {
    let (mut plan, mut numbers) = (Plan::default(), HashMap::<&Ty, usize>::new());
    for ty in operations.iter().flat_map(|operation| &operation.params).map(|param| &param.ty) {
        numbers.entry(ty).or_insert_with(|| {
            plan.shapes.push(catalog::shape_of(ty).unwrap_or(Shape::Built));
            plan.shapes.len() - 1
        });
    }
    for operation in operations {
        let params = operation.params.iter().map(|param| Slot { ty: numbers[&param.ty], pass: param.pass }).collect();
        let output = operation.output.as_ref().and_then(|(ty, pass)| Some(Slot { ty: *numbers.get(ty)?, pass: *pass }));
        let output = output.filter(|slot| plan.shapes[slot.ty] == Shape::Built);
        plan.ops.push(Op { params, output, variadic: operation.is_variadic(), ..Op::default() });
    }
    plan
}

pub(super) fn make(brief: &Brief<'_>, subject: &Subject<'_>, aim: Aim) -> Plan {
    let (sources, operations) = (&subject.sources, &subject.catalog.operations);
    let literals = &sources.literals;
    let replays = Vec::from_iter(Replay::all(brief).map(|replay| replay.respelled(subject)));
    let mut plan = Plan {
        folder: subject.package.folder.to_string_lossy().into_owned(),
        words: literals.words.iter().step_by(literals.words.len() / MOST_WORDS + 1).cloned().collect(),
        numbers: literals.numbers.iter().copied().collect(),
        floats: literals.floats.iter().copied().map(f64::from_bits).collect(),
        earlier: replays.iter().filter_map(|replay| replay.program(operations)).collect(),
        ..outline(operations)
    };
    let reaching = |test: &dyn Fn(&super::source::Item) -> bool| {
        sources.with_callers((0..sources.items.len()).filter(|&index| test(&sources.items[index])))
    };
    let changed = reaching(&|item| {
        let mut hunks = brief.changed.iter().filter(|(file, _)| *file == item.file);
        hunks.any(|(_, lines)| lines.start() <= item.lines.end() && item.lines.start() <= lines.end())
    });
    let in_focus = reaching(&|item| brief.focus.iter().any(|path| paths::below(path, &item.file).is_some()));
    for (op, operation) in plan.ops.iter_mut().zip(operations) {
        let function = operation.function.map(|index| &subject.api.functions[index]);
        op.oddness = oddness(operation, function);
        op.alters = alters_its_receiver(operation, function);
        let Some(function) = function else { continue };
        // A fault in a value that `new` lets through, and `new_checked` does not, would be the caller's.
        let is_a_constructor = function.owner.is_some() && !function.takes_self();
        if is_a_constructor && operation.wrapper.is_none() && subject.api.has_a_checked_twin(function) {
            op.output = None;
        }
        let items = sources.items_of(function);
        let among = |set: &BTreeSet<usize>| items.iter().any(|item| set.contains(item));
        let is_a_target = match aim {
            Aim::WholeApi => brief.focus.is_empty() || among(&in_focus),
            Aim::EarlierFindings => replays.iter().any(|replay| replay.uses(subject, operation)),
        };
        if is_a_target {
            (op.weight, op.reaches_change) = (weight(operation, function), among(&changed));
        }
        let mentioned = items.iter().flat_map(|&item| &sources.items[item].literals.words);
        op.words = mentioned.filter_map(|word| plan.words.binary_search(word).ok()).collect();
    }
    plan
}

/// A type with cells, locks or atomics inside changes through `&self`. Such a method gives nothing, or is named for a change.
fn alters_its_receiver(operation: &Operation, function: Option<&Function>) -> bool {
    let Some((first, others)) = operation.params.split_first().filter(|_| !operation.is_variadic()) else {
        return false;
    };
    let is_a_change = |function: &Function| {
        let verb = function.short_name().trim_start_matches("try_").split('_').next().unwrap_or_default();
        let is_named = CHANGES.split_whitespace().any(|change| change == verb);
        let gives = |wanted: &Ty| operation.output.as_ref().is_some_and(|(ty, _)| ty == wanted);
        let fills_an_argument = others.iter().any(|param| param.pass == Pass::Mutable);
        !fills_an_argument && if is_named { !gives(&first.ty) } else { gives(&Ty::UNIT) }
    };
    match first.pass {
        Pass::Mutable => true,
        Pass::Shared => first.name == "self" && function.is_some_and(is_a_change),
        Pass::Owned => false,
    }
}

fn weight(operation: &Operation, function: &Function) -> u32 {
    match operation.params.iter().any(Param::is_content) {
        _ if operation.template.ends_with(catalog::ERROR_OF) => 0,
        _ if operation.params.is_empty() || function.derived || catalog::is_operator(function) => 1,
        true if operation.wrapper.is_some() => 12,
        true => 8,
        false => 3,
    }
}

/// A finding is the more telling, the more usual the way in which its values were made.
fn oddness(operation: &Operation, function: Option<&Function>) -> u32 {
    match function {
        Some(function) if ["new", "default", "from_str", "parse"].contains(&function.short_name()) => 0,
        Some(function) if function.is_raw() => 12,
        Some(function) if catalog::is_operator(function) => 2,
        Some(_) => 1,
        None if operation.role == Role::Fields => 12,
        None => 0,
    }
}
