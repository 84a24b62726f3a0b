//! Records failures as plain facts, and judges them again later with no search. The judge's benchmark is built on this.

use super::judge::{self, Case};
use super::toolchain::Toolchain;
use super::{Subject, harness, nothing_to_call, package, plan, replay, workers, write};
use crate::error::{Context, Result};
use crate::harden::builtin::{Aim, Builtin};
use crate::harden::lane::Brief;
use forge_search::event::Witness;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

const LONGEST_CALL: usize = 600;
const LONGEST_MESSAGE: usize = 120;
const MOST_FRAMES: usize = 24;

/// It names no folder of the machine that it was made on.
#[derive(Serialize, Deserialize)]
struct Record {
    call: String,
    site: String,
    message: String,
    /// Where the panic was raised. A place in the library starts with `./`.
    raised: String,
    /// The library's own places on the stack, innermost first.
    frames: Vec<String>,
    /// In the hexadecimal of its wire format, as is `program`.
    kind: String,
    program: String,
    /// The key of each operation of `program`, by its number.
    operations: Vec<String>,
    failed_operation: usize,
    refused_step: Option<usize>,
    /// The operation also ran to a result in that search.
    can_succeed: bool,
    old_verdict: String,
}

impl Builtin {
    /// Searches the project's first library, and records the shortest failure at each place, whatever its verdict.
    pub fn record_failures(brief: &Brief<'_>) -> Result<Vec<Value>> {
        let packages = package::libraries(brief)?;
        let toolchain = Toolchain::new(brief, &packages)?;
        let mut subject = Subject::read(&toolchain, packages.first().ok_or_else(nothing_to_call)?)?;
        let program = harness::build(&toolchain, &toolchain.engine()?, &mut subject)?;
        let plan = plan::make(brief, &subject, Aim::WholeApi);
        let search = workers::search(brief, &program, &plan, brief.budget)?;
        let verdicts = judge::weigh(brief, &subject, &plan, &search);
        let mut cases = Vec::from_iter(search.found.iter().filter_map(|witness| Case::new(&subject, &plan, witness)));
        cases.sort_by_cached_key(judge::length);
        let mut places = BTreeSet::new();
        cases.retain(|case| places.insert(judge::place(case)));
        let record =
            |case: &Case<'_>| Record::of(case, search.succeeded.contains(&case.witness.fault.op), verdicts.of(case));
        cases.iter().map(|case| serde_json::to_value(record(case)).cannot(|| "record a failure".into())).collect()
    }
}

impl Record {
    fn of(case: &Case<'_>, can_succeed: bool, verdict: &str) -> Self {
        let (Witness { program, fault }, subject) = (case.witness, case.subject);
        let mut used = BTreeSet::from([fault.op]);
        program.each_call(&mut |call| used.extend([call.op]));
        let numbers: BTreeMap<usize, usize> = used.iter().copied().zip(0..).collect();
        let mut renumbered = program.clone();
        replay::renumber(&mut renumbered, &numbers);
        let call = write::statements(&subject.catalog.operations, program, &mut Default::default()).join(" ");
        let own = |place: &str| Some(format!("./{}", subject.package.locate(place)?));
        let on_stack = fault.backtrace.lines().filter_map(|line| own(line.trim_start().strip_prefix("at ")?));
        Self {
            call: call.chars().take(LONGEST_CALL).collect(),
            site: format!("{}:{}", case.site().file, case.site().line),
            message: fault.message.lines().next().unwrap_or_default().chars().take(LONGEST_MESSAGE).collect(),
            raised: own(&fault.place).unwrap_or_else(|| from_its_crate(&fault.place).to_owned()),
            frames: on_stack.take(MOST_FRAMES).collect(),
            kind: replay::to_hex(&fault.kind),
            program: replay::to_hex(&renumbered),
            operations: used.iter().map(|&op| subject.catalog.operations[op].key()).collect(),
            failed_operation: numbers[&fault.op],
            refused_step: fault.refused_step.and_then(|op| numbers.get(&op).copied()),
            can_succeed,
            old_verdict: verdict.into(),
        }
    }
}

/// A place in the standard library or a dependency, without the folders above that crate.
fn from_its_crate(place: &str) -> &str {
    let above = place.rfind("/library/").or_else(|| place[..place.rfind("/src/")?].rfind('/'));
    above.map_or(place, |end| &place[end + 1..])
}
