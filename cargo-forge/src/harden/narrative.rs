//! A run, told to people and to the Builder.

use super::evidence::{Evidence, Manifest};
use super::prompts::fenced;
use super::state::{self, Ending, Incident, Proven, Round, Unproven};
use crate::error::Exit;
use crate::report::{Finding, Place, Report, count, inert};
use crate::severity::Severity;

const MOST_NOTES: usize = 8;

fn facts(finding: &Proven) -> String {
    let claim = &finding.claim;
    let facts = [
        ("input", &claim.input),
        ("observed", &claim.observed),
        ("expected", &claim.expected),
        ("contract", &claim.contract),
        ("root cause", &claim.root_cause),
    ];
    facts
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(label, text)| format!("{label}: {}\n", text.trim_end()))
        .collect()
}

pub(super) fn for_builder(finding: &Proven) -> String {
    let claim = &finding.claim;
    let outcome = match finding.failing_variants {
        0 => format!("the test fails with:\n{}", finding.failure),
        _ => "the test passes since your last fix, but other cases of the same bug do not".to_owned(),
    };
    let details = format!(
        "{}suggested fix: {}\ntest ids: {}\n{outcome}",
        facts(finding),
        claim.suggested_fix,
        finding.tests.join(", "),
    );
    let details = std::iter::once(details).chain(cautions(finding)).collect::<Vec<_>>().join("\n");
    format!("### {} ({}, in {})\n{}\n", claim.title, claim.severity.as_str(), claim.file, fenced(&details))
}

/// What anyone who runs the finding's tests should know.
fn cautions(finding: &Proven) -> Vec<String> {
    let cautions = [
        (finding.ends_the_run && !finding.fixed).then(|| {
            format!(
                "until this is fixed, {} hangs or takes the runner down; give any run a time limit",
                finding.test_file
            )
        }),
        (!finding.runner_args.is_empty()).then(|| {
            let (args, stack) = (finding.runner_args.join(" "), &finding.stack);
            format!("its tests show it only with `{args}`, so add that to `args` under [runner.{stack}] in .forge/config.toml, or `verify` will miss it")
        }),
        (finding.failing_variants > 0).then(|| {
            format!(
                "the fix so far is too narrow: it passes the test that was shown, and fails {}",
                count(finding.failing_variants, "hidden test")
            )
        }),
    ];
    cautions.into_iter().flatten().collect()
}

fn status(finding: &Proven) -> &'static str {
    match (finding.fixed, &finding.dispute) {
        (true, _) => "fixed",
        (false, Some(_)) => "disputed",
        (false, None) => "open",
    }
}

fn ending(ending: Ending) -> &'static str {
    match ending {
        Ending::RanDry => "the Breakers ran dry",
        Ending::Unsettled => "the Breakers found nothing new",
        Ending::RoundLimit => "that was the last round",
        Ending::TimeLimit => "the time ran out",
        Ending::CostLimit => "the cost limit was reached",
        Ending::BreakersFailed => "no Breaker worked",
        Ending::BuilderFailed => "the Builder gave no acceptable work",
        Ending::BuilderCheated => "the Builder kept tampering",
    }
}

fn round_line(round: &Round) -> String {
    let failed = if round.failed_lanes.is_empty() {
        String::new()
    } else {
        format!(", {} failed", count(round.failed_lanes.len(), "lane"))
    };
    format!(
        "Round {}: {} proven, {} turned away, {} fixed{failed}",
        round.number,
        round.proven,
        round.unproven.len(),
        round.fixed
    )
}

pub(super) fn summary(manifest: &Manifest) -> String {
    let with = |wanted: &str| manifest.findings.iter().filter(|finding| status(finding) == wanted).count();
    let cost =
        if manifest.cost_usd > 0.0 { format!("; lanes reported ${:.2}", manifest.cost_usd) } else { String::new() };
    let tally = format!("{} fixed, {} open, {} disputed", with("fixed"), with("open"), with("disputed"));
    let unproven = match state::unsettled(&manifest.rounds, &manifest.findings).len() {
        0 => String::new(),
        number => format!("; {} not proven", count(number, "claim")),
    };
    format!("{} proven: {tally}{unproven}; {}{cost}", count(manifest.findings.len(), "bug"), ending(manifest.ending))
}

fn finding(proven: &Proven) -> Finding {
    let claim = &proven.claim;
    let exit = if proven.fixed || claim.severity == Severity::Low { Exit::Good } else { Exit::Failing };
    let mut finding =
        Finding::new(format!("harden/{}", status(proven)), exit, format!("#{} {}", proven.number, claim.title))
            .evidence(facts(proven));
    finding.place = Some(if claim.file.is_empty() {
        Place::file(&proven.test_file)
    } else {
        Place { line: claim.line, ..Place::file(&claim.file) }
    });
    finding
        .notes
        .extend(proven.dispute.iter().map(|reason| format!("the Builder says that the test is wrong: {reason}")));
    finding.notes.extend(cautions(proven));
    // The built-in Breaker checks a fix with a search of its own.
    if proven.fixed && proven.variants.is_empty() && claim.replay.is_empty() {
        let why = if proven.variants_were_shown {
            "its variants could not be hidden from the Builder"
        } else {
            "it has no variants"
        };
        finding.notes.push(format!("{why}, so check that the fix holds for other inputs"));
    }
    let remedy = match (proven.fixed, &proven.dispute) {
        (true, _) => String::new(),
        (false, Some(_)) => {
            format!("you decide: if the test is wrong, give `review` the option `--drop {}`", proven.number)
        }
        (false, None) => claim.suggested_fix.clone(),
    };
    Finding { severity: claim.severity, tests: proven.tests.clone(), remedy, ..finding }
}

fn unproven(claim: &Unproven) -> Finding {
    let exit = if claim.severity >= Severity::High { Exit::Failing } else { Exit::Good };
    let input = if claim.input.is_empty() { String::new() } else { format!("input: {}\n", claim.input) };
    let finding =
        Finding::new("harden/unproven", exit, format!("not proven, {}: {}", claim.severity.as_str(), claim.title))
            .evidence(format!("{input}the test from {} was turned away: {}", claim.lane, claim.reason))
            .remedy(
                "look into it: adversarial.md in the evidence has the test, and `cargo forge prove` locks a mended one",
            );
    let place = (!claim.file.is_empty()).then(|| Place { line: claim.line, ..Place::file(&claim.file) });
    Finding { severity: claim.severity, place, ..finding }
}

pub(super) fn report(evidence: &Evidence) -> Report {
    let manifest = &evidence.manifest;
    let mut findings: Vec<Finding> = manifest.findings.iter().map(finding).collect();
    findings.extend(state::unsettled(&manifest.rounds, &manifest.findings).into_iter().map(unproven));
    findings.extend(manifest.remarks.iter().cloned());
    for (at, incident) in manifest.incidents.iter().enumerate() {
        let is_last = at + 1 == manifest.incidents.len();
        let exit = match manifest.ending {
            Ending::BuilderCheated if is_last => Exit::Tampered,
            Ending::BuilderFailed if is_last => Exit::Failing,
            _ => Exit::Good,
        };
        let (rule, what) = match incident {
            Incident { tampering: true, .. } => ("harden/tampering", "tampered, and its turn was undone"),
            Incident { too_narrow: true, .. } => ("harden/too-narrow", "was sent back to a fix"),
            _ => ("harden/refused", "had a turn refused"),
        };
        findings.push(
            Finding::new(rule, exit, format!("in round {} the Builder {what}", incident.round))
                .evidence(&incident.reason),
        );
    }
    for failure in manifest.rounds.last().into_iter().flat_map(|round| &round.failed_lanes) {
        let exit = if manifest.ending == Ending::BreakersFailed { Exit::CannotJudge } else { Exit::Good };
        findings.push(
            Finding::new("harden/lane-failed", exit, "a Breaker failed, so its attack is incomplete")
                .evidence(failure)
                .remedy("run `cargo forge doctor`"),
        );
    }
    if !evidence.altered.is_empty() {
        let finding = Finding::new("harden/evidence", Exit::Tampered, "the evidence was changed after the run");
        findings.push(finding.evidence(evidence.altered.join("\n")).remedy("do not trust it; start a new run"));
    }
    let mut lines: Vec<String> = manifest.rounds.iter().map(round_line).collect();
    let settled = manifest.rounds.iter().flat_map(|round| &round.unproven).filter(|claim| claim.settled);
    lines.extend(
        settled.map(|claim| format!("Turned away: {}: {}", claim.title, claim.reason.lines().next().unwrap_or(""))),
    );
    let leads = manifest.rounds.last().map_or(&[][..], |round| &round.leads);
    lines.extend(leads.iter().take(MOST_NOTES).map(|lead| format!("Lead: {lead}")));
    let (unshown, suspects) = (leads.len().saturating_sub(MOST_NOTES), leads.iter().filter(|it| it.is_suspect).count());
    lines.extend((unshown > 0).then(|| format!("Leads: `--format json` has {unshown} more")));
    lines.extend((suspects > 0).then(|| format!("Leads: `--suspects` locks {suspects} of them")));
    let notes = manifest.rounds.last().map_or(&[][..], |round| &round.notes);
    let (shown, others) = notes.split_at(notes.len().min(MOST_NOTES));
    lines.extend(shown.iter().map(|note| format!("Note: {}", note.lines().next().unwrap_or(""))));
    lines.extend((!others.is_empty()).then(|| format!("Note: the evidence has {} more", others.len())));
    lines.extend(manifest.gates.lines().map(|line| format!("Gates: {line}")));
    lines.push(format!("Evidence: {}", evidence.dir.evidence().display()));
    Report { findings, lines, ..Report::new(summary(manifest)) }
        .with("run", &manifest.run)
        .with("ending", manifest.ending)
        .with("rounds", &manifest.rounds)
        .with("bugs", &manifest.findings)
        .with("leads", leads)
        .with("incidents", &manifest.incidents)
        .with("cost_usd", manifest.cost_usd)
        .with("evidence", evidence.dir.evidence())
}

/// Everything that a lane or a user wrote sits inside a fence.
pub(super) fn markdown(manifest: &Manifest) -> String {
    let block = |text: &str| fenced(&inert(text)) + "\n";
    let options = &manifest.options;
    let breakers =
        if options.breakers.is_empty() { super::lanes::BUILTIN.to_owned() } else { options.breakers.join(", ") };
    let named = |lane: &Option<String>| lane.clone().unwrap_or_else(|| "none".into());
    let setup = format!(
        "task: {}\nBuilder: {}\nBreakers: {breakers}\nauditor: {}\nseed: {}",
        options.task,
        named(&options.builder),
        named(&options.auditor),
        options.seed
    );
    let mut text = format!("# Run {}\n\n{}.\n\n{}", manifest.run, summary(manifest), block(&setup));
    for proven in &manifest.findings {
        text += &format!("## Finding {}: {}, {}\n\n", proven.number, proven.claim.severity.as_str(), status(proven));
        text += &block(&format!(
            "{}\nfound by {} in round {}\n\n{}",
            finding(proven).message(),
            proven.lane,
            proven.round,
            proven.failure
        ));
    }
    for round in &manifest.rounds {
        let unproven = round.unproven.iter().map(|claim| {
            format!(
                "turned away, from {}: {}: {}\n{}",
                claim.lane,
                claim.title,
                claim.reason,
                if claim.settled { "" } else { &claim.test }
            )
        });
        let details: Vec<String> = unproven
            .chain(round.failed_lanes.iter().chain(&round.notes).cloned())
            .chain(round.leads.iter().map(ToString::to_string))
            .collect();
        text += &format!("## {}\n\n{}", round_line(round), block(&details.join("\n")));
    }
    for incident in &manifest.incidents {
        text += &format!(
            "## {} in round {}\n\n{}",
            if incident.tampering { "Tampering" } else { "A refused turn" },
            incident.round,
            block(&incident.reason)
        );
    }
    let remarks: Vec<String> =
        manifest.remarks.iter().map(|remark| format!("[{}] {}", remark.rule, remark.message())).collect();
    text + &format!("## Gates and audit\n\n{}", block(&format!("{}{}", manifest.gates, remarks.join("\n\n"))))
}
