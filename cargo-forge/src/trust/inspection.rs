use super::{CheckOptions, Ledger, stashed};
use crate::error::{Exit, Result};
use crate::files::Edit;
use crate::locks::{self, Breach, Cache, Cause, Follower, Found, LockRef, Selection};
use crate::repo::Repo;
use crate::report::{Finding, count};
use crate::tree::Tree;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// The static verdict: which locks bind, and which of them are broken.
pub struct Inspection {
    pub tree: Tree,
    pub ledger: Ledger,
    /// The locks that were judged.
    pub locks: Vec<LockRef>,
    pub breaches: Vec<Breach>,
    /// By id, where the tests of broken locks are now.
    pub found: HashMap<String, Found>,
    pub cache: Cache,
    stashed: Vec<String>,
    /// The base's newer locks that do not hold on this branch.
    behind: Vec<String>,
}

impl Inspection {
    /// Judges the locks that `selection` names, which must name some.
    pub fn of(repo: &Repo, options: &CheckOptions, selection: &Selection) -> Result<Self> {
        let _reading = repo.hold_store(false);
        Self::while_held(repo, options, selection)
    }

    /// The same, for a caller that holds the store.
    pub fn while_held(repo: &Repo, options: &CheckOptions, selection: &Selection) -> Result<Self> {
        Self::choosing(repo, options, |_, locks| {
            selection.require_matches(locks.iter())?;
            Ok(selection.narrow(locks))
        })
    }

    /// The locks that bind, with none of them judged. The repository need not be wired up.
    pub fn unjudged(repo: &Repo, options: &CheckOptions) -> Result<Self> {
        let _reading = repo.hold_store(false);
        Self::unjudged_while_held(repo, options)
    }

    pub fn unjudged_while_held(repo: &Repo, options: &CheckOptions) -> Result<Self> {
        let tree = Tree::open(&repo.root);
        let ledger = Ledger::open(repo, &tree, options, &BTreeMap::new())?;
        Ok(Self {
            tree,
            ledger,
            locks: Vec::new(),
            breaches: Vec::new(),
            found: HashMap::new(),
            cache: Cache::default(),
            stashed: Vec::new(),
            behind: Vec::new(),
        })
    }

    pub fn choosing(
        repo: &Repo,
        options: &CheckOptions,
        choose: impl Fn(&Tree, &[LockRef]) -> Result<Vec<LockRef>>,
    ) -> Result<Self> {
        let staged = if options.staged { repo.require_git("--staged")?.index_overlay()? } else { BTreeMap::new() };
        let edits = staged.iter().map(|(path, content)| Edit { path: path.clone(), content: content.clone() });
        let tree = Tree::open(&repo.root).edited(edits);
        // Whoever made a change could have written the cache, so a base does without it.
        let read_cache = || if options.base.is_some() { Cache::default() } else { Cache::read(repo) };
        let (ledger, cache) = rayon::join(|| Ledger::open(repo, &tree, options, &staged), read_cache);
        let ledger = ledger?;
        let cache = cache.for_store(&ledger.store);
        if ledger.locks.is_empty() && ledger.findings.is_empty() {
            repo.require_initialised()?;
        }
        let mut locks = match choose(&tree, &ledger.locks) {
            Err(_) if !ledger.store.damaged.is_empty() => Vec::new(),
            chosen => chosen?,
        };
        let mut breaches = locks::judge_with(&tree, &locks, &ledger.texts, &cache)?;
        let behind: Vec<String> =
            locks::judge(&tree, &ledger.newer, &ledger.texts)?.iter().map(|breach| breach.lock_ref.id()).collect();
        if behind.is_empty() && !ledger.newer.is_empty() {
            let own: HashSet<String> = ledger.locks.iter().map(LockRef::id).collect();
            locks.extend(
                choose(&tree, &ledger.newer)
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|lock_ref| !own.contains(&lock_ref.id())),
            );
        }
        let records = stashed::records(&tree, &ledger, &breaches)?;
        let is_stashed = |breach: &mut Breach| records.contains(&breach.lock_ref.stored.name);
        let stashed: Vec<String> = breaches.extract_if(.., is_stashed).map(|breach| breach.lock_ref.id()).collect();
        if !stashed.is_empty() {
            let ids: HashSet<&String> = stashed.iter().collect();
            locks.retain(|lock_ref| {
                ledger.is_committed(lock_ref)
                    || !(records.contains(&lock_ref.stored.name) && ids.contains(&lock_ref.id()))
            });
        }
        let mut found = HashMap::new();
        if !breaches.is_empty() {
            let (follower, locked) =
                (Follower { tree: &tree, texts: &ledger.texts }, ledger.locks.iter().map(LockRef::id).collect());
            found.extend(follower.find(&breaches, &locked)?.into_iter().map(|it| (it.lock_ref.id(), it)));
            // Two locks can have one id, and both have to be followed.
            for breach in &breaches {
                let is_another = |it: &&mut Found| {
                    it.followed.is_some() && !Arc::ptr_eq(&it.lock_ref.stored, &breach.lock_ref.stored)
                };
                if let Some(it) = found.get_mut(&breach.lock_ref.id()).filter(is_another) {
                    it.followed = follower.follow_to_test(&breach.lock_ref, &it.sealed, &it.name);
                }
            }
        }
        let inspection = Self { tree, ledger, locks, breaches, found, cache, stashed, behind };
        inspection.save_cache(repo);
        Ok(inspection)
    }

    pub fn save_cache(&self, repo: &Repo) {
        if self.ledger.base.is_none() {
            self.cache.save(&self.ledger.store, || repo.state_dir());
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.ledger.findings.clone();
        let (followed, broken): (Vec<Breach>, Vec<Breach>) =
            self.breaches.iter().cloned().partition(|it| self.is_followed(it));
        findings.extend(locks::explain(&broken));
        findings.extend(locks::explain_followed(&followed, &self.found));
        if let Some(base) = self.ledger.base.as_ref().filter(|_| !self.behind.is_empty()) {
            let title =
                format!("{} has gained {} that this branch does not meet", base.name, count(self.behind.len(), "lock"));
            let finding = Finding::new("trust/behind", Exit::CannotJudge, title);
            findings.push(Finding {
                tests: self.behind.clone(),
                ..finding.remedy(format!("merge {} into it, or rebase it", base.name))
            });
        }
        if !self.stashed.is_empty() {
            let title = format!(
                "passed over {} whose code is in a stash or on another branch",
                count(self.stashed.len(), "uncommitted lock")
            );
            let finding =
                Finding::warning("lock/parked", title).remedy("commit or stash locks together with their tests");
            findings.push(Finding { tests: self.stashed.clone(), ..finding });
        }
        findings
    }

    /// Whether [`Self::findings`] has none.
    pub(super) fn found_nothing(&self) -> bool {
        self.ledger.findings.is_empty() && self.breaches.is_empty() && self.behind.is_empty() && self.stashed.is_empty()
    }

    /// Whether `lock` can record the change without a person.
    pub fn is_followed(&self, breach: &Breach) -> bool {
        self.found.get(&breach.lock_ref.id()).is_some_and(|found| found.followed.is_some())
    }

    /// The locks on tests that were judged.
    pub fn tests(&self) -> impl Iterator<Item = &LockRef> {
        self.locks.iter().filter(|lock_ref| lock_ref.is_test())
    }

    pub fn test_count(&self) -> usize {
        self.tests().count()
    }

    pub fn summary_of_a_pass(locked_tests: usize) -> String {
        match locked_tests {
            0 => "no tests are locked".to_owned(),
            _ => format!("seals intact on {}", count(locked_tests, "locked test")),
        }
    }

    /// The verdict in one line, where `findings` are those of the whole command.
    pub fn summary(&self, findings: &[Finding]) -> String {
        let locked = count(self.test_count(), "locked test");
        let is_judged = |breach: &&Breach| {
            !self.is_followed(breach)
                && !matches!(&breach.cause, Cause::Other(finding) if finding.exit != Exit::Tampered)
        };
        let causes = findings.iter().filter(|it| it.exit == Exit::Tampered && it.rule.starts_with("lock/")).count();
        match (Finding::worst(findings), self.breaches.iter().filter(is_judged).count()) {
            (Exit::Good, _) => Self::summary_of_a_pass(self.test_count()),
            (Exit::Failing, _) if !self.breaches.is_empty() => {
                format!("{} out of date: run `cargo forge lock`", count(self.breaches.len(), "lock"))
            }
            (Exit::Failing, _) => format!("seals intact on {locked}, but some tests are not locked yet"),
            (Exit::CannotJudge, _) => "could not judge the locks".to_owned(),
            (Exit::Tampered, 0) => "tampering: the lock store was changed".to_owned(),
            (Exit::Tampered, broken) => {
                format!(
                    "tampering: {} for a person to review, {} broken",
                    count(causes, "change"),
                    count(broken, "lock")
                )
            }
        }
    }
}
