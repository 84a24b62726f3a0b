//! Records failures as plain facts, and judges them again later with no search. The judge's benchmark is built on this.

use super::judge::{self, Case, Rule};
use super::toolchain::Toolchain;
use super::{Subject, harness, nothing_to_call, package, plan, workers, write};
use crate::error::{Context, Error, Result};
use crate::harden::builtin::programs;
use crate::harden::builtin::{Aim, Builtin};
use crate::harden::lane::Brief;
use forge_search::event::{FailingCase, Fault};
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
        let case = |witness| Case::new(&subject, &plan, witness, &search.succeeded);
        let (mut cases, mut places) = (Vec::from_iter(search.found.iter().filter_map(case)), BTreeSet::new());
        cases.sort_by_cached_key(Case::length);
        cases.retain(|case| places.insert(case.place()));
        cases.iter().map(|case| serde_json::to_value(Record::of(case)).cannot(|| "record a failure".into())).collect()
    }

    /// For each record of the project's first library, all the rules that make it a lead. With none, it is a finding.
    pub fn judge_records(brief: &Brief<'_>, records: &[&Value]) -> Result<Vec<Vec<Rule>>> {
        let packages = package::libraries(brief)?;
        let subject = Subject::read(&Toolchain::new(brief, &packages)?, packages.first().ok_or_else(nothing_to_call)?)?;
        let plan = plan::outline(&subject.catalog.operations);
        let rules = |record: &&Value| {
            let record = Record::deserialize(*record).cannot(|| "read a recorded failure".into())?;
            let is_stale = || Error::new(format!("the Breaker no longer makes these calls: {}", record.call));
            let witness = record.witness(&subject).ok_or_else(is_stale)?;
            let succeeded = BTreeSet::from_iter(record.can_succeed.then_some(witness.fault.op));
            let case = Case::new(&subject, &plan, &witness, &succeeded).ok_or_else(is_stale)?;
            Ok(judge::applying_to(&case).collect())
        };
        records.iter().map(rules).collect()
    }

    /// Those of the judge for Rust, strongest first.
    pub const RULES: &[Rule] = &Rule::ALL;
}

impl Record {
    fn of(case: &Case<'_>) -> Self {
        let (FailingCase { program, fault }, subject) = (case.witness, case.subject);
        let mut used = BTreeSet::from([fault.op]);
        program.each_call(&mut |call| used.extend([call.op]));
        let numbers: BTreeMap<usize, usize> = used.iter().copied().zip(0..).collect();
        let mut renumbered = program.clone();
        programs::renumber(&mut renumbered, &numbers);
        let call = write::statements(&subject.catalog.operations, program, &mut Default::default()).join(" ");
        let own = |place: &str| Some(format!("./{}", subject.package.locate(place)?));
        let on_stack = fault.backtrace.lines().filter_map(|line| own(line.trim_start().strip_prefix("at ")?));
        Self {
            call: call.chars().take(LONGEST_CALL).collect(),
            site: format!("{}:{}", case.site().file, case.site().line),
            message: fault.message.lines().next().unwrap_or_default().chars().take(LONGEST_MESSAGE).collect(),
            raised: own(&fault.place).unwrap_or_else(|| from_its_crate(&fault.place).to_owned()),
            frames: on_stack.take(MOST_FRAMES).collect(),
            kind: programs::to_hex(&fault.kind),
            program: programs::to_hex(&renumbered),
            operations: used.iter().map(|&op| subject.catalog.operations[op].key()).collect(),
            failed_operation: numbers[&fault.op],
            refused_step: fault.refused_step.and_then(|op| numbers.get(&op).copied()),
            can_succeed: case.can_succeed,
        }
    }

    fn witness(&self, subject: &Subject<'_>) -> Option<FailingCase> {
        let number = |(old, key): (usize, &String)| {
            Some((old, subject.catalog.operations.iter().position(|operation| operation.key() == *key)?))
        };
        let numbers: BTreeMap<usize, usize> = self.operations.iter().enumerate().map(number).collect::<Option<_>>()?;
        let mut program = programs::from_hex(&self.program)?;
        programs::renumber(&mut program, &numbers)?;
        let on_disk = |place: &str| match place.strip_prefix("./") {
            Some(own) => subject.package.folder.join(own).to_string_lossy().into_owned(),
            None => place.to_owned(),
        };
        let fault = Fault {
            place: on_disk(&self.raised),
            message: self.message.clone(),
            backtrace: self.frames.iter().map(|place| format!("at {}\n", on_disk(place))).collect(),
            refused_step: self.refused_step.and_then(|step| numbers.get(&step).copied()),
            ..Fault::new(programs::from_hex(&self.kind)?, *numbers.get(&self.failed_operation)?)
        };
        Some(FailingCase { program, fault })
    }
}

/// A place in the standard library or a dependency, without the folders above that crate.
fn from_its_crate(place: &str) -> &str {
    let above = place.rfind("/library/").or_else(|| place[..place.rfind("/src/")?].rfind('/'));
    above.map_or(place, |end| &place[end + 1..])
}
