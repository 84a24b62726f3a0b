//! Checks a change for cheating and risky code, with no model. `docs/audit.md` lists the rules.

mod change;
mod corpus;
mod dependencies;
pub mod gates;
mod guards;
mod known;
mod rules;
mod scan;
pub mod source;
mod special;
pub mod state;

pub use crate::secrets::masked;
pub use change::{ChangedFile, since};
pub use dependencies::{declared as declared_dependencies, package_name};
pub use rules::weak_tests::adds_a_skip;

use crate::config::Config;
use crate::error::{Exit, Result};
use crate::locks::LockRef;
use crate::locks::projects::exclusion;
use crate::report::{Finding, Place, Report, count};
use crate::roles::{Role, Roles};
use crate::severity::Severity;
use crate::tree::Tree;
use forge_lock::{Digest, Hasher};
use known::Known;
use rayon::prelude::*;
use rules::Hit;
use scan::Scan;
use std::collections::HashSet;

const MOST_FINDINGS: usize = 100;

/// A rule's family, and the heading that it is reported under.
pub const HEADINGS: [(&str, &str); 6] = [
    ("cheat", "Cheating"),
    ("boundary", "Boundaries"),
    ("security", "Security"),
    ("drift", "Architectural drift"),
    ("performance", "Performance"),
    ("prose", "Prose"),
];

/// Later headings are used only by a model auditor, and are left out when empty.
const ALWAYS_SHOWN: usize = 4;

/// The findings in `change`. `tree` has the files as they are after it.
pub fn audit(tree: &Tree, change: &[ChangedFile], locks: &[LockRef], policy: &Config) -> Result<Vec<Finding>> {
    let is_excluded = exclusion(&[&policy.exclude[..], &policy.audit.ignore].concat())?;
    let mut findings = dependencies::forbidden_paths(change, policy)?;
    let files: Vec<&ChangedFile> =
        change.iter().filter(|file| !is_excluded(&file.path) && !file.path.starts_with(".forge/")).collect();
    let roles = Roles::new(tree.root(), policy)?;
    let known = Known::new(tree, change, locks, &roles);
    let new_hits = Scan::new(&files, &roles, &known, policy)?.new_hits();
    for (file, hits) in files.iter().zip(new_hits) {
        if !hits.is_empty() {
            let text = masked(file.after.as_deref().unwrap_or(""));
            findings.extend(hits.into_iter().map(|hit| finding(&file.path, &text, hit)));
        }
        findings.extend(dependencies::added(file, policy)?);
        findings.extend(guards::lowered(file));
    }
    findings.extend(dependencies::impersonated(tree, &files, &known));
    findings.par_extend(files.par_iter().filter_map(|file| rules::weak_tests::weakened(file, roles.of(&file.path))));
    let implementation = files.iter().copied().filter(|file| roles.of(&file.path) == Role::Implementation);
    findings.extend(rules::gutted::find(&implementation.collect::<Vec<_>>()));
    Ok(findings)
}

/// Whether a finding warns of a fix that may be too narrow, which further tests could confirm.
pub fn is_a_lead(finding: &Finding) -> bool {
    [special::NARROW.id, special::SHARED.id].contains(&&*finding.rule)
}

fn finding(file: &str, text: &str, hit: Hit) -> Finding {
    let finding = graded(hit.rule.id, hit.rule.severity, hit.rule.title).at(Place::on_line(file, text, hit.line));
    let fingerprint = Hasher::new().field(hit.rule.id).field(file).digest(hit.shape).finish();
    let evidence = masked(&hit.evidence);
    Finding { fingerprint: Some(fingerprint), tests: hit.tests, ..finding.evidence(evidence).remedy(hit.rule.fix) }
}

/// A finding whose exit code follows from its heading and severity.
pub fn graded(rule: &str, severity: Severity, title: impl Into<String>) -> Finding {
    let exit = match severity {
        Severity::Low => Exit::Good,
        Severity::Critical if rule.starts_with("cheat/") => Exit::Tampered,
        _ => Exit::Failing,
    };
    Finding { severity, ..Finding::new(rule, exit, title) }
}

/// Ranks, deduplicates and caps `findings`, leaves out those that a person waived, and gives the verdict.
pub fn report(mut findings: Vec<Finding>, waived: &HashSet<Digest>) -> Report {
    let heading =
        |finding: &Finding| HEADINGS.iter().position(|(family, _)| finding.rule.split('/').next() == Some(family));
    let before = findings.len();
    findings.retain(|finding| finding.fingerprint.is_none_or(|fingerprint| !waived.contains(&fingerprint)));
    let waived = before - findings.len();
    findings.sort_by_key(|finding| (std::cmp::Reverse((finding.exit, finding.severity)), heading(finding)));
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.identity()));
    let tally = |(at, (_, name)): (usize, &(&str, &str))| {
        let number = findings.iter().filter(|finding| heading(finding) == Some(at)).count();
        (at < ALWAYS_SHOWN || number > 0)
            .then(|| format!("{name}: {}", if number == 0 { "nothing".to_owned() } else { count(number, "finding") }))
    };
    let mut lines: Vec<String> = HEADINGS.iter().enumerate().filter_map(tally).collect();
    lines.extend((waived > 0).then(|| format!("Waived by an approval: {}", count(waived, "finding"))));
    let left_out = findings.len().saturating_sub(MOST_FINDINGS);
    lines.extend((left_out > 0).then(|| format!("Left out: the {left_out} that matter least")));
    findings.truncate(MOST_FINDINGS);
    let verdict = if Finding::worst(&findings) == Exit::Good { "SAFE" } else { "NEEDS-FIX" };
    Report { findings, lines, ..Report::new(verdict) }
        .with("verdict", verdict)
        .with("left_out", left_out)
        .with("waived", waived)
}
