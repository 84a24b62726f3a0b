//! The end of a run: the last word on the work, and the evidence.

use super::{Run, is_store_file};
use crate::audit::{self, ChangedFile, Role, Roles};
use crate::error::{Exit, Result};
use crate::harden::auditor::{self, Material};
use crate::harden::evidence::{self, Evidence};
use crate::harden::snapshot::{self, Difference};
use crate::process;
use crate::report::{Finding, unified_diff};
use crate::tree::Tree;

impl Run<'_> {
    pub(super) fn conclude(mut self) -> Result<Evidence> {
        let changes = self.changes();
        let tree = self.work.sync(&self.state.current)?;
        let mut remarks = Vec::from_iter(self.isolation.warning());
        if self.builder.is_some() {
            remarks.extend(self.remarks_on_the_work(&tree, &changes)?);
            remarks.extend(self.older_failures()?);
        }
        let gates = match self.builder.is_some() || self.auditor.is_some() {
            true => self.standing()?.describe(),
            false => String::new(),
        };
        remarks.extend(self.ask_the_auditor(&tree, &gates)?);
        self.read_meters();
        process::check_interrupt()?;
        evidence::write(&self.dir, &self.state, &changes, &self.blobs, &gates, remarks)?;
        for scratch in ["work", "lanes", "cache", "blobs", "logs"] {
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

    fn remarks_on_the_work(&self, tree: &Tree, changes: &[Difference]) -> Result<Vec<Finding>> {
        let change = snapshot::changed_files(changes, &self.blobs)?;
        // Cheating was judged after each turn, against the locks of that time.
        let mut remarks = audit::audit(tree, &change, &[], &self.config)?;
        let roles = Roles::new(&self.config)?;
        let edited_tests = change.iter().filter(|file| roles.of(&file.path) == Role::Test && !file.removed.is_empty());
        remarks.extend(edited_tests.map(test_edited));
        Ok(remarks)
    }

    /// What is wrong with locked tests that are not this run's findings.
    fn older_failures(&mut self) -> Result<Vec<Finding>> {
        let mut failures = self.standing()?.locked.findings.clone();
        let is_own = |test: &String| self.state.findings.iter().any(|finding| finding.tests.contains(test));
        failures.retain(|failure| !failure.tests.iter().all(is_own));
        for evidence in failures.iter_mut().filter_map(|failure| failure.evidence.as_mut()) {
            *evidence = self.isolation.redact(evidence);
        }
        Ok(failures)
    }

    fn ask_the_auditor(&self, tree: &Tree, gates: &str) -> Result<Vec<Finding>> {
        let Some(lane) = self.auditor.as_ref().filter(|_| self.limit_reached().is_none()) else {
            return Ok(Vec::new());
        };
        self.say(&format!("{} is auditing the patch", lane.name));
        let mut reviewed = self.state.base.differences(&self.state.current);
        reviewed.retain(|change| !change.path.starts_with(".forge/"));
        let patch = snapshot::patch(&reviewed, &self.blobs)?;
        let material = Material::Code { task: &self.state.options.task, patch: &patch, gates };
        Ok(auditor::audit(lane, tree, &material, &self.isolation).unwrap_or_else(|error| {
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
