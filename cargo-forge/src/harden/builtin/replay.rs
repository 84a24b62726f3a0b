//! Carries a program from one round to the next, in which its operations may have other numbers.

use super::catalog::Operation;
use super::judge::Precedent;
use super::shared::program::{Call, Node};
use super::shared::wire::Wire;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Serialize, Deserialize)]
struct Replay {
    /// The key of each operation, by the number that it had.
    operations: BTreeMap<usize, String>,
    /// In hexadecimal.
    program: String,
    precedent: Option<Precedent>,
}

pub fn encode(program: &Call, operations: &[Operation], precedent: Precedent) -> String {
    let hex = program.encode().iter().map(|byte| format!("{byte:02x}")).collect();
    let mut replay = Replay { operations: BTreeMap::new(), program: hex, precedent: Some(precedent) };
    program.each_call(&mut |call| drop(replay.operations.insert(call.op, operations[call.op].key())));
    serde_json::to_string(&replay).unwrap_or_default()
}

/// `None` if the program belongs to another library, or calls what is gone.
pub fn decode(text: &str, operations: &[Operation]) -> Option<Call> {
    let replay: Replay = serde_json::from_str(text).ok()?;
    let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    let bytes: Vec<u8> = replay.program.as_bytes().chunks(2).map(byte).collect::<Option<_>>()?;
    let number = |(old, key): (&usize, &String)| Some((*old, operations.iter().position(|it| it.key() == *key)?));
    let mut program = Call::take(&mut &*bytes)?;
    renumber(&mut program, &replay.operations.iter().map(number).collect::<Option<_>>()?)?;
    Some(program)
}

pub fn precedent(text: &str) -> Option<Precedent> {
    serde_json::from_str::<Replay>(text).ok()?.precedent
}

fn renumber(call: &mut Call, numbers: &BTreeMap<usize, usize>) -> Option<()> {
    call.op = *numbers.get(&call.op)?;
    let arguments =
        call.args.iter_mut().filter_map(|node| if let Node::Call(inner) = node { Some(inner) } else { None });
    arguments.chain(&mut call.steps).try_for_each(|inner| renumber(inner, numbers))
}
