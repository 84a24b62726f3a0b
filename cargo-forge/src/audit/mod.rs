//! Reading a change for cheating and risk, with no model. `docs/audit.md` lists the rules.

mod change;
mod dependencies;
pub mod gates;
mod known;
mod role;
mod rules;
pub mod source;

pub use change::{ChangedFile, since};
pub use role::{Role, Roles};
pub use rules::secrets::masked;

use crate::config::Config;
use crate::error::{Exit, Result};
use crate::locks::Held;
use crate::locks::projects::exclusion;
use crate::report::{Finding, Place, Report, count};
use crate::severity::Severity;
use crate::tree::{Tree, compile_glob};
use forge_lock::{Digest, Hasher};
use known::Known;
use rayon::prelude::*;
use rules::{Context, Hit};
use source::Source;
use std::collections::{HashMap, HashSet};

const MOST_FINDINGS: usize = 100;

static UNREADABLE: rules::Rule = rules::Rule {
    id: "drift/unreadable",
    severity: Severity::Medium,
    title: "this file is too large or nests too deeply, and could not be read",
    fix: "simplify it, or list it under `ignore` in the [audit] table",
};

/// A rule's family, and the heading that it is reported under.
pub const HEADINGS: [(&str, &str); 6] = [
    ("cheat", "Cheating"),
    ("boundary", "Boundaries"),
    ("security", "Security"),
    ("drift", "Architectural drift"),
    ("performance", "Performance"),
    ("prose", "Prose"),
];

/// The findings in `change`, which `tree` shows the result of.
pub fn audit(tree: &Tree, change: &[ChangedFile], locks: &[Held], policy: &Config) -> Result<Vec<Finding>> {
    let is_excluded = exclusion(&[&policy.exclude[..], &policy.audit.ignore].concat())?;
    let mut findings = dependencies::forbidden_paths(change, policy)?;
    let files: Vec<&ChangedFile> =
        change.iter().filter(|file| !is_excluded(&file.path) && !file.path.starts_with(".forge/")).collect();
    let roles = Roles::new(policy)?;
    let known = Known::new(tree, change, locks, &roles);
    let imports = policy
        .audit
        .forbidden_imports
        .iter()
        .map(|rule| Ok((rule.module.as_str(), rule.from.as_deref().map(compile_glob).transpose()?)));
    let imports = imports.collect::<Result<Vec<_>>>()?;
    // A file is part of the implementation once the implementation loads it, wherever it is.
    let implementation =
        files.iter().filter(|file| roles.of(&file.path) == Role::Implementation && !file.path.ends_with(".rs"));
    let loads: Vec<&str> = implementation
        .flat_map(|file| file.added_lines())
        .filter(|line| line.contains("import") || line.contains("require"))
        .collect();
    let role_of = |file: &ChangedFile| {
        let stem = crate::paths::file_name(&file.path).rsplit_once('.').map_or("", |(stem, _)| stem);
        let is_loaded = || {
            loads.iter().any(|line| {
                line.split([' ', '/', '"', '\'', '(', ')']).any(|word| {
                    word == stem || word.split('.').any(|step| step == stem) || word.starts_with(&format!("{stem}."))
                })
            })
        };
        match roles.of(&file.path) {
            Role::Test if file.before.is_some() || stem.contains("test") || stem.contains("spec") => Role::Test,
            role => {
                if is_loaded() {
                    Role::Implementation
                } else {
                    role
                }
            }
        }
    };
    let scan = |file: &ChangedFile, after: bool| {
        let (text, lines) =
            if after { (file.after.as_deref(), &file.added) } else { (file.before.as_deref(), &file.removed) };
        let Some(text) = text.filter(|_| !lines.is_empty()) else {
            return (after && file.is_opaque).then(|| unreadable(file)).flatten().into_iter().collect();
        };
        let mut hits = rules::secrets::find(text, lines);
        let source = Source::parse(&file.path, text);
        hits.extend(source.is_none().then(|| unreadable(file)).flatten());
        if let Some(source) = source {
            let before =
                &source::without_inline_tests(&file.path, file.before.clone().filter(|_| after).unwrap_or_default());
            hits.extend(rules::run(
                &Context { source: &source, role: role_of(file), before, known: &known, imports: &imports },
                lines,
            ));
        }
        hits
    };
    let hits: Vec<Vec<Hit>> = files.par_iter().map(|file| scan(file, true)).collect();
    // What was only moved or reformatted is not new.
    let mut old: HashMap<(&str, Digest), usize> = HashMap::new();
    if hits.iter().any(|hits| !hits.is_empty()) {
        for hit in files.par_iter().flat_map(|file| scan(file, false)).collect::<Vec<_>>() {
            *old.entry((hit.rule.id, hit.shape)).or_default() += 1;
        }
    }
    for (file, hits) in files.iter().zip(hits) {
        let mut is_new = |hit: &Hit| {
            old.get_mut(&(hit.rule.id, hit.shape)).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
        };
        let text = rules::secrets::masked(if hits.is_empty() { "" } else { file.after.as_deref().unwrap_or("") });
        findings.extend(hits.into_iter().filter(|hit| is_new(hit)).map(|hit| finding(&file.path, &text, hit)));
        findings.extend(dependencies::added(file, policy)?);
    }
    findings.extend(
        files.par_iter().filter_map(|file| rules::weak_tests::weakened(file, roles.of(&file.path))).collect::<Vec<_>>(),
    );
    Ok(findings)
}

/// Source code that the rules cannot read does not pass for that.
fn unreadable(file: &ChangedFile) -> Option<Hit> {
    let hit =
        Hit { rule: &UNREADABLE, line: 1, shape: Digest::of(&file.path), evidence: String::new(), tests: Vec::new() };
    source::language_of(&file.path).map(|_| hit)
}

fn finding(file: &str, text: &str, hit: Hit) -> Finding {
    let finding = graded(hit.rule.id, hit.rule.severity, hit.rule.title).at(Place::on_line(file, text, hit.line));
    let fingerprint = Hasher::new().field(hit.rule.id).field(file).digest(hit.shape).finish();
    let evidence = rules::secrets::masked(&hit.evidence);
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
        (at < 4 || number > 0)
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
