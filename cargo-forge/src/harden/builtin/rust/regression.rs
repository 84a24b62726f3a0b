//! Runs failing calls against the library as it was before the change. One that returned then shows a bug in the change.

use super::confirm::{self, Outcome};
use super::finding::Draft;
use super::judge::Case;
use super::toolchain::Toolchain;
use super::{Subject, package};
use crate::error::Result;
use crate::harden::lane::Brief;
use crate::process;

/// Each is a test binary of its own, since a call that is new does not compile at the base.
const MOST_CALLS: usize = 40;

/// For each of `cases`, as far as it is known, whether its calls returned at the base. `notes` gets what is not known.
pub fn returned_at_the_base(
    brief: &Brief<'_>,
    subject: &Subject<'_>,
    cases: &[&Case<'_>],
    notes: &mut Vec<String>,
) -> Result<Vec<bool>> {
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let (name, (tried, untried)) = (&subject.package.name, cases.split_at(cases.len().min(MOST_CALLS)));
    (brief.progress)(&format!("comparing with the base of {name}"));
    if !untried.is_empty() {
        notes.push(format!("{name}: only the likeliest {MOST_CALLS} failures in changed code were tried at the base"));
    }
    run(brief, name, tried).or_else(|error| {
        process::check_interrupt()?;
        notes.push(format!("{name}: failures in changed code were not tried at the base: {}", error.message));
        Ok(Vec::new())
    })
}

fn run(brief: &Brief<'_>, name: &str, cases: &[&Case<'_>]) -> Result<Vec<bool>> {
    let base = (brief.at_the_base)()?;
    let brief = Brief { workspace: &base.root, focus: &[], ..*brief };
    let packages = package::libraries(&brief)?;
    let Some(package) = packages.iter().find(|package| package.name == name) else { return Ok(Vec::new()) };
    let toolchain = Toolchain::new(&brief, &packages)?;
    let drafts = Vec::from_iter(cases.iter().map(|case| Draft { is_regression: true, ..Draft::new(case) }));
    let programs = confirm::build(&toolchain, package, &package.features, drafts.iter().enumerate())??;
    let passes = |program: &String| Ok(confirm::run(&toolchain, program)? == Outcome::Passes);
    (0..cases.len()).map(|index| programs.get(&index).map_or(Ok(false), passes)).collect()
}
