//! Carries a program from one round to the next, in which its operations have other numbers.

use super::catalog::{Catalog, Operation};
use super::search::Search;
use super::{Api, Subject};
use crate::harden::builtin::programs::{from_hex, renumber, to_hex};
use crate::harden::lane::{Attack, Brief};
use forge_search::event::Kind;
use forge_search::program::Call;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
struct Replay {
    operations: BTreeMap<usize, Operation>,
    program: String,
}

/// The program of a finding that this lane has proved.
pub struct Earlier {
    pub program: Call,
    replay: String,
}

impl Earlier {
    /// The keys of the functions that it calls.
    pub fn calls<'a>(&self, catalog: &'a Catalog) -> impl Iterator<Item = &'a String> {
        let mut keys = Vec::new();
        self.program.each_call(&mut |call| keys.extend(&catalog.operations[call.op].function));
        keys.into_iter()
    }
}

pub fn encode(catalog: &Catalog, program: &Call) -> String {
    let mut replay = Replay { operations: BTreeMap::new(), program: to_hex(program) };
    program.each_call(&mut |call| _ = replay.operations.insert(call.op, catalog.operations[call.op].clone()));
    serde_json::to_string(&replay).unwrap_or_default()
}

/// Adds the operations of earlier findings as they were, since a fix may change what trials say of their types.
pub fn restore(brief: &Brief<'_>, api: &mut Api) -> Vec<Earlier> {
    let restored = brief.earlier.iter().filter_map(|claim| {
        let Replay { operations, program } = serde_json::from_str(&claim.replay).ok()?;
        operations.values().flat_map(|it| &it.function).all(|key| api.functions.contains_key(key)).then_some(())?;
        let mut program = from_hex(&program)?;
        renumber(&mut program, &operations.into_iter().map(|(old, it)| (old, api.catalog.add(it))).collect())?;
        Some(Earlier { program, replay: claim.replay.clone() })
    });
    restored.collect()
}

/// Says which of the earlier findings could still be searched, and which fail as they did.
pub fn account_for(earlier: &[Earlier], subject: &Subject<'_>, search: &Search, attack: &mut Attack) {
    for Earlier { program, replay } in earlier {
        let mut has_effects = false;
        program.each_call(&mut |call| has_effects |= search.tally.records[call.op].has_effects);
        if has_effects {
            let label = subject.function(program.op).map_or("", |function| &function.label);
            attack.notes.push(format!("`{label}` is not called, since it touches files, processes or the network"));
            continue;
        }
        attack.revisited.push(replay.clone());
        let still_fails = search.unfixed.iter().any(|it| it.program == *program && it.fault.kind == Kind::Panic);
        attack.unfixed.extend(still_fails.then(|| replay.clone()));
    }
}
