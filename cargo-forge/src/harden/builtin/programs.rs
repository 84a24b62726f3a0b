//! Stores a program as text, and fits it to another plan.

use forge_search::program::{Call, Node};
use forge_search::wire::Wire;
use std::collections::BTreeMap;

pub fn to_hex(value: &impl Wire) -> String {
    value.encode().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn from_hex<T: Wire>(text: &str) -> Option<T> {
    let byte = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    T::take(&mut &*text.as_bytes().chunks(2).map(byte).collect::<Option<Vec<u8>>>()?)
}

/// `numbers` has each operation's new number by its old one.
pub fn renumber(call: &mut Call, numbers: &BTreeMap<usize, usize>) -> Option<()> {
    call.op = *numbers.get(&call.op)?;
    let arguments =
        call.args.iter_mut().filter_map(|node| if let Node::Call(inner) = node { Some(inner) } else { None });
    arguments.chain(&mut call.steps).try_for_each(|inner| renumber(inner, numbers))
}
