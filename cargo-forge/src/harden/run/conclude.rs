//! The end of a run: the last word on the work, and the evidence.

use super::build::Assignment;
use super::judge_turn::Turn;
use super::{Run, is_store_file};
use crate::audit::{self, ChangedFile};
use crate::copy::Difference;
use crate::error::{Exit, Result};
use crate::harden::auditor::{self, Material};
use crate::harden::evidence::{self, Evidence};
use crate::harden::lanes::Lane;
use crate::harden::patch;
use crate::harden::state::Ending;
use crate::process;
use crate::report::{Finding, count, some_of, tail, unified_diff};
use crate::roles::{Role, Roles};
use crate::severity::Severity;
use crate::tree::Tree;

impl Run<'_> {
    pub(super) fn conclude(mut self) -> Result<Evidence> {
        let audited = self.audit_and_answer()?;
        self.reveal_variants()?;
        let (changes, mut remarks, mut gates) =
            (self.changes(), Vec::from_iter(self.isolation.warning()), String::new());
        if self.builder.is_some() || self.auditor.is_some() {
            let results = self.results()?;
            gates = results.describe();
            remarks.extend(results.spoiled_gates.iter().map(|gate| {
                let title = format!("the gate `{}` fails on the findings' tests, and passes without them", gate.name);
                Finding::warning("harden/gate", title)
                    .evidence(tail(&gate.log, 20))
                    .remedy("fix the open findings, or mend the tests and approve that")
            }));
            self.note_older_results()?;
        }
        if self.builder.is_some() {
            remarks.extend(self.remarks_on_the_work(&self.work.sync(&self.state.current)?)?);
        }
        let left_out: Vec<String> = self.origin.left_out().cloned().collect();
        if !left_out.is_empty() && self.state.findings.iter().any(|finding| finding.claim.replay.is_empty()) {
            let title = "the findings were proven in a copy that lacks some ignored files";
            let remedy = "drop a finding whose test fails only for want of them, or name them under `include`";
            remarks.push(Finding::warning("harden/left-out", title).evidence(some_of(&left_out, 10)).remedy(remedy));
        }
        remarks.extend(self.state.warnings.clone().into_iter().chain(self.older_failures()).chain(audited));
        let has_grave_claim = self.state.unsettled().iter().any(|claim| claim.severity >= Severity::High);
        if self.state.ending == Ending::RanDry
            && (has_grave_claim || Finding::worst(&self.state.older_failures) != Exit::Good)
        {
            self.state.ending = Ending::Unsettled;
        }
        self.read_meters();
        process::check_interrupt()?;
        for evidence in remarks.iter_mut().filter_map(|remark| remark.evidence.as_mut()) {
            *evidence = self.isolation.redact(evidence);
        }
        evidence::write(&self.dir, &self.state, &changes, &self.blobs, &self.isolation.redact(&gates), remarks)?;
        for scratch in ["copies", "cache", "blobs", "logs"] {
            let _ = std::fs::remove_dir_all(self.dir.path.join(scratch));
        }
        let _ = std::fs::remove_file(self.dir.path.join("state.json"));
        Evidence::open(&self.dir)
    }

    /// What the run would change in the user's tree. Locks are taken there anew, for the findings that are kept.
    fn changes(&self) -> Vec<Difference> {
        let mut changes = self.state.checkpoint.differences(&self.state.current);
        changes.retain(|change| !is_store_file(&change.path));
        changes
    }

    fn remarks_on_the_work(&self, tree: &Tree) -> Result<Vec<Finding>> {
        let mut wired = self.state.checkpoint.clone();
        wired.apply(&self.state.wiring);
        let mut changes = wired.differences(&self.state.current);
        changes.retain(|change| !is_store_file(&change.path));
        let change = patch::changed_files(&changes, &self.blobs)?;
        // Cheating was judged after each turn, against the locks of that time.
        let mut remarks = audit::audit(tree, &change, &[], &self.config)?;
        let roles = Roles::new(&self.repo.root, &self.config)?;
        let edited_tests = change.iter().filter(|file| roles.of(&file.path) == Role::Test && !file.removed.is_empty());
        remarks.extend(edited_tests.map(test_edited));
        let added: Vec<String> =
            self.fixes().into_iter().filter(|file| file.before.is_none()).map(|file| file.path).collect();
        if !added.is_empty() {
            let title = format!("with its fixes the Builder added {}", count(added.len(), "file"));
            remarks.push(
                Finding::warning("harden/file-added", title)
                    .evidence(some_of(&added, 20))
                    .remedy("check that none is a scratch file"),
            );
        }
        let suites = self.results.iter().flat_map(|results| &results.suites);
        let mut removed = self.state.removed_tests.clone();
        removed.retain(|test| {
            !suites.clone().any(|(_, suite)| suite.passed.contains(test) || suite.failed.contains(test))
        });
        if !removed.is_empty() {
            let title = format!(
                "the Builder removed or renamed {} that passed, which no lock covers",
                count(removed.len(), "test")
            );
            remarks.push(
                Finding::warning("harden/test-removed", title)
                    .evidence(some_of(&removed, 20))
                    .remedy("check that this was meant"),
            );
        }
        Ok(remarks)
    }

    /// What is wrong with locked tests that are not this run's findings.
    fn older_failures(&self) -> Vec<Finding> {
        let with_disputes = |mut failure: Finding| {
            let reasons = failure.tests.iter().filter_map(|test| self.state.older_disputes.get(test));
            failure.notes.extend(reasons.map(|reason| format!("the Builder says that the test is wrong: {reason}")));
            failure
        };
        self.state.older_failures.iter().cloned().map(with_disputes).collect()
    }

    /// The auditor's findings. The Builder has one turn for them, after which the auditor reads the patch again.
    fn audit_and_answer(&mut self) -> Result<Vec<Finding>> {
        let findings = self.ask_the_auditor()?;
        let has_failed = Finding::worst(&findings) == Exit::CannotJudge;
        if findings.is_empty() || has_failed || self.state.auditor_was_answered || !self.builder_may_go_on() {
            return Ok(findings);
        }
        let before = self.state.current.clone();
        self.turn(Assignment::Audit(&findings), &Turn::Accepted)?;
        self.state.auditor_was_answered = true;
        self.save()?;
        if self.state.current == before || self.limit_reached().is_some() {
            Ok(findings)
        } else {
            self.ask_the_auditor()
        }
    }

    fn ask_the_auditor(&mut self) -> Result<Vec<Finding>> {
        if self.auditor.is_none() || self.limit_reached().is_some() {
            return Ok(Vec::new());
        }
        let gates = self.results()?.describe();
        self.auditor.as_ref().map_or(Ok(Vec::new()), |lane| self.audit_with(lane, &gates))
    }

    fn audit_with(&self, lane: &Lane, gates: &str) -> Result<Vec<Finding>> {
        self.say(&format!("{} is auditing the patch", lane.name));
        let tree = self.work.sync(&self.state.current)?;
        let mut reviewed = self.state.base.differences(&self.state.current);
        reviewed.retain(|change| !change.path.starts_with(".forge/"));
        let patch = patch::patch(&reviewed, &self.blobs)?;
        let gates = &format!("The tests are run with:\n{}{gates}", self.suite_commands(&tree)?);
        let material = Material::Code { task: &self.state.options.task, patch: &patch, gates };
        let transcript = |prompt: &str, answer: &str| self.log_exchange(self.round(), "auditor", prompt, answer);
        Ok(auditor::audit(lane, &tree, &material, &self.isolation, &transcript).unwrap_or_else(|error| {
            let title = format!("the auditor {} failed", lane.name);
            let remedy = error.remedy.as_deref().unwrap_or("run `cargo forge doctor`");
            vec![Finding::new("harden/lane-failed", Exit::CannotJudge, title).evidence(&error.message).remedy(remedy)]
        }))
    }
}

fn test_edited(file: &ChangedFile) -> Finding {
    let diff = unified_diff(file.before.as_deref().unwrap_or(""), file.after.as_deref().unwrap_or(""));
    let title = format!("the Builder changed {}, which no lock covers", file.path);
    Finding { diff: Some(diff), ..Finding::warning("harden/test-edited", title) }
        .remedy("check that it did not just make the test agree with its code")
}
