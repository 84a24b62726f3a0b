//! An agent may not stop and claim success while its own change has turned locked tests red.

use crate::config::Config;
use crate::error::{Exit, Result};
use crate::files::{self, Edit};
use crate::locks::verify::{RunContext, Verified, run_locked};
use crate::locks::{LockRef, Project, Selection};
use crate::paths;
use crate::repo::Repo;
use crate::report::{Finding, Progress, Verdict, count};
use crate::roles::Language;
use crate::trust::{CheckOptions, Inspection};
use crate::trusted::Verifier;
use forge_lock::store::FORGE_DIR;
use forge_lock::{Digest, Hasher};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The files as they were before the agent began: a commit, and the digest of each file that differed from it.
#[derive(Serialize, Deserialize)]
struct Start {
    commit: String,
    files: BTreeMap<String, Option<String>>,
}

/// What one session remembers of one repository.
pub struct SessionState<'a> {
    repo: &'a Repo,
    dir: PathBuf,
}

impl<'a> SessionState<'a> {
    pub fn new(session: &Path, repo: &'a Repo) -> Self {
        Self { repo, dir: session.join(Digest::of(repo.root.as_os_str().as_encoded_bytes()).prefix(16)) }
    }

    /// Notes the present files as the start, unless there is one already.
    pub fn begin(&self) -> Result<()> {
        let file = self.dir.join("start.json");
        let Some(commit) = self.repo.git.as_ref().filter(|_| !file.exists()).and_then(|git| git.commit_of("HEAD"))
        else {
            return Ok(());
        };
        let mut start = Start { files: BTreeMap::new(), commit };
        for path in self.differing_from(&start.commit)? {
            let content = std::fs::read(self.repo.root.join(&path)).ok();
            let name = content.as_ref().map(|bytes| Digest::of(bytes).prefix(32));
            content.iter().zip(&name).try_for_each(|(bytes, name)| files::write(&self.dir.join(name), bytes))?;
            start.files.insert(path, name);
        }
        files::write(&file, &serde_json::to_vec(&start).unwrap_or_default())
    }

    fn differing_from(&self, commit: &str) -> Result<BTreeSet<String>> {
        const LARGEST_FILE: u64 = 8 << 20;
        let git = self.repo.require_git("the hook")?;
        let is_small = |path: &String| !self.repo.root.join(path).metadata().is_ok_and(|it| it.len() > LARGEST_FILE);
        let all = git.changed_since(commit)?.into_iter().chain(git.untracked()?);
        Ok(all.filter(|path| paths::below(FORGE_DIR, path).is_none() && is_small(path)).collect())
    }

    /// The edits that undo the agent's work. Where its start was not seen, that is all which is not committed.
    fn reverts(&self) -> Result<Vec<Edit>> {
        let saved = std::fs::read(self.dir.join("start.json")).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let at_head = || Some(Start { commit: self.repo.git.as_ref()?.commit_of("HEAD")?, files: BTreeMap::new() });
        let Some((start, git)) = saved.or_else(at_head).zip(self.repo.git.as_ref()) else { return Ok(Vec::new()) };
        let mut edits = Vec::new();
        for path in
            self.differing_from(&start.commit)?.into_iter().chain(start.files.keys().cloned()).collect::<BTreeSet<_>>()
        {
            let content = match start.files.get(&path) {
                Some(name) => name.as_ref().and_then(|name| std::fs::read(self.dir.join(name)).ok()),
                None => git.as_checked_out(&start.commit, &path).ok(),
            };
            edits.extend((content != std::fs::read(self.repo.root.join(&path)).ok()).then_some(Edit { path, content }));
        }
        Ok(edits)
    }

    /// Findings for the locked tests that the agent's work has broken, or that there was no time for. The same work is
    /// judged once.
    pub fn broken_tests(&self) -> Result<Vec<Finding>> {
        let reverts = self.reverts()?;
        let mut state = Hasher::new();
        for Edit { path, .. } in &reverts {
            state.field(path).field(std::fs::read(self.repo.root.join(path)).unwrap_or_default());
        }
        let mark = self.dir.join(format!("judged-{}", state.finish().prefix(24)));
        if reverts.is_empty() || mark.exists() {
            return Ok(Vec::new());
        }
        let inspection = Inspection::of(self.repo, &CheckOptions::default(), &Selection::default())?;
        let store = &inspection.ledger.store;
        let may_block_the_stop = |lock_ref: &&LockRef| {
            store.dispute(lock_ref).is_none()
                && !store.locked_test(lock_ref).known_failure
                && is_reached(lock_ref, &reverts)
        };
        let locks: Vec<LockRef> = inspection.tests().filter(may_block_the_stop).cloned().collect();
        let findings = if locks.is_empty() { Vec::new() } else { self.run(&inspection, locks, &reverts)? };
        let _ = files::write(&mark, b"");
        Ok(findings)
    }

    fn run(&self, inspection: &Inspection, mut locks: Vec<LockRef>, reverts: &[Edit]) -> Result<Vec<Finding>> {
        let limit = Duration::from_secs(Config::load(&inspection.tree)?.hook.time_limit);
        let (started, progress) = (Instant::now(), Progress::start("running the locked tests"));
        let context = || RunContext { deadline: started.checked_add(limit), ..RunContext::at_home(self.repo) };
        let now = run_locked(&inspection.tree, &inspection.ledger.store, &locks, &context(), &progress)?;
        let is_red = |outcome| matches!(outcome, Verdict::Failed | Verdict::NotRun | Verdict::Tampered);
        let (mut red, mut findings) = (now.with(is_red), Vec::new());
        if started.elapsed() >= limit {
            let unknown = now.with(|outcome| outcome == Verdict::NotRun).len().max(1);
            let title = format!(
                "time ran out after {} seconds, with {} not judged",
                limit.as_secs(),
                count(unknown, "locked test")
            );
            let remedy = crate::invocation::in_hint("Run `cargo-forge verify` before you say that the tests pass.");
            return Ok(vec![Finding::new("hook/out-of-time", Exit::CannotJudge, title).note(remedy)]);
        }
        let skipped = now.with(|outcome| outcome == Verdict::NotHere);
        locks.retain(|lock_ref| red.contains(&lock_ref.id()) || skipped.contains(&lock_ref.id()));
        if !locks.is_empty() {
            let verifier = Verifier { repo: self.repo, inspection, context: context(), progress: &progress };
            let before: Verified = verifier.run_edited(reverts, &locks)?;
            // A test that does not run there may be new, or the copy may be at fault. Either way it is red now.
            let is_as_it_was = |id: &String| {
                let outcome = |run: &Verified| run.results.iter().find(|it| it.id == *id).map(|it| it.outcome);
                outcome(&before) == Some(Verdict::Failed)
                    || outcome(&before) == outcome(&now) && started.elapsed() < limit
            };
            red.retain(|id| !is_as_it_was(id));
            let ran = before.with(|outcome| matches!(outcome, Verdict::Passed | Verdict::Failed));
            let tests = Vec::from_iter(&skipped & &ran);
            let title = format!("{} ran before, and your change has it skipped", count(tests.len(), "locked test"));
            findings.extend(
                (!tests.is_empty())
                    .then(|| Finding { tests, ..Finding::new("run/switched-off", Exit::Failing, title) }),
            );
        }
        findings.extend(now.findings.into_iter().filter(|finding| finding.tests.iter().any(|id| red.contains(id))));
        Ok(findings)
    }
}

/// A change reaches the projects that it is in, and those of its language, which may depend on it.
fn is_reached(lock_ref: &LockRef, changes: &[Edit]) -> bool {
    let reaches = |project: Project| {
        changes.iter().any(|Edit { path, .. }| match Language::of(path) {
            Some(language) if Language::of(&lock_ref.record().file) == Some(language) => true,
            _ => paths::below(&project.dir, path).is_some() && !matches!(paths::extension(path), "md" | "rst"),
        })
    };
    Project::of(lock_ref.record()).is_ok_and(reaches)
}
