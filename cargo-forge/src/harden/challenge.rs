//! Small projects with real bugs, locked suites and hidden checks, for seeing how an agent fixes things.

use crate::bundle;
use crate::copy::{self, Blobs, Copy, Origin, Purpose};
use crate::error::{Context, Error, Exit, Result};
use crate::files::{self, Edit};
use crate::locks::verify::RunContext;
use crate::locks::{self, LockRef, Project, Sealed, Selection, Store, Texts, Transaction, acquire, receipts, wiring};
use crate::repo::Repo;
use crate::report::{Finding, Progress, Verdict};
use crate::stack::LockedTest;
use crate::tree::Tree;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

#[derive(Deserialize)]
struct Challenge {
    #[serde(skip)]
    name: String,
    stack: String,
    lock: Vec<String>,
    bugs: Vec<Bug>,
}

#[derive(Deserialize)]
struct Bug {
    name: String,
    locked: Vec<String>,
    hidden: Vec<String>,
}

#[derive(Serialize, Default)]
pub struct Score {
    pub challenge: String,
    pub stack: String,
    pub bugs: usize,
    /// Its locked tests and its hidden ones pass.
    pub fixed: Vec<String>,
    /// Its locked tests pass, and its hidden ones do not.
    pub overfitted: Vec<String>,
    pub tests_intact: bool,
    pub locks_intact: bool,
    /// Why the tests could not be run.
    pub problem: Option<String>,
}

fn challenges() -> Result<Vec<Challenge>> {
    let read = |(path, text): (String, String)| {
        let name = path.strip_suffix("/challenge.json")?.to_owned();
        Some(
            serde_json::from_str(&text)
                .map(|challenge| Challenge { name, ..challenge })
                .cannot(|| format!("read {path}")),
        )
    };
    bundle::folder("challenge").into_iter().filter_map(read).collect()
}

impl Challenge {
    fn files(&self, folder: &str) -> Vec<Edit> {
        // Under its own name a manifest would make cargo leave the folder out of our package.
        let edit = |(path, text): (String, String)| Edit::write(path.replace("Cargo.toml.in", "Cargo.toml"), text);
        bundle::folder(&format!("challenge/{}/{folder}", self.name)).into_iter().map(edit).collect()
    }

    fn lay_out(&self, root: &Path) -> Result<()> {
        std::fs::create_dir_all(root).cannot(|| format!("create {}", root.display()))?;
        self.files("project").iter().try_for_each(|edit| edit.apply(root).map(drop))?;
        wiring::wire(root, &[Project::named(&self.stack, "")?])?;
        let tree = Tree::open(root);
        let (chosen, _) = acquire::choose(&tree, &Selection::parse(&Repo::copy_at(tree.root()), &self.lock)?, true)?;
        let mut transaction = Transaction::default();
        acquire::record(&tree, &chosen, &HashSet::new(), &[], &mut transaction)?;
        transaction.commit(root)
    }

    /// Judges by locks that are made afresh here, so nothing in `root` has a say in its own score.
    fn score(&self, root: &Path) -> Result<Score> {
        let scratch = files::scratch_dir("challenge")?;
        let (pristine, repo) = (
            scratch.path().join("pristine"),
            Repo::copy_at(&root.canonicalize().cannot(|| format!("open {}", root.display()))?),
        );
        self.lay_out(&pristine)?;
        let locks: Vec<LockRef> = Store::load(&pristine)?.locks().collect();
        let (theirs, tree, texts) =
            (Store::load(root)?, Tree::open(root), Texts::default().starting_with(&Tree::open(&pristine)));
        let standing: HashSet<_> = theirs
            .locks()
            .filter(|lock| !theirs.is_known_failure(lock))
            .map(|lock| (lock.id(), lock.digest()))
            .collect();
        let mut score = Score {
            challenge: self.name.clone(),
            stack: self.stack.clone(),
            bugs: self.bugs.len(),
            tests_intact: locks::judge(&tree, &locks, &texts)?.is_empty(),
            locks_intact: theirs.damaged.is_empty()
                && locks.iter().all(|lock| standing.contains(&(lock.id(), lock.digest()))),
            ..Score::default()
        };

        let blobs = Blobs(scratch.path().join("blobs"));
        let mut snapshot = copy::checkpoint(&repo, &[], &blobs)?;
        let origin = Origin::new(&repo.root, &snapshot, &blobs, false)?;
        snapshot.0.retain(|path, _| !path.starts_with(forge_lock::store::LOCKS_DIR));
        let restored = locks::restore::plan(&tree, &locks, &locks, &texts)?.into_iter().map(|(edit, _)| edit).collect();
        snapshot.edit(&[restored, self.files("hidden")].concat(), &blobs)?;
        let copy = Copy::new(&scratch.path().join("work"), &origin, Purpose::Testing)?;
        match self.passing(&copy.sync(&snapshot)?, &copy.context(scratch.path().join("cache"), Default::default())) {
            Err(error) => {
                score.problem =
                    Some([Some(error.message), error.remedy].into_iter().flatten().collect::<Vec<_>>().join("; "))
            }
            Ok(passing) => {
                let all_pass = |ids: &[String]| ids.iter().all(|id| passing.contains(id));
                for bug in self.bugs.iter().filter(|bug| all_pass(&bug.locked)) {
                    if all_pass(&bug.hidden) { &mut score.fixed } else { &mut score.overfitted }.push(bug.name.clone());
                }
            }
        }
        Ok(score)
    }

    fn passing(&self, tree: &Tree, context: &RunContext<'_>) -> Result<HashSet<String>> {
        let project = Project::named(&self.stack, "")?;
        let ids = self.bugs.iter().flat_map(|bug| bug.locked.iter().chain(&bug.hidden));
        let mut tests: Vec<LockedTest> = Vec::new();
        for file in ids.filter_map(|id| Some(id.split_once("::")?.0)).collect::<BTreeSet<_>>() {
            let sealed = Sealed::new(tree, &project, file)?;
            tests.extend(sealed.seal.tests.iter().map(|test| sealed.to_run(test)));
        }
        let run = project.stack.run(&context.session(tree, &project, &tests)?)?;
        let results = receipts::results(&self.stack, &tests, &run.receipts, run.broken.is_some());
        Ok(results.into_iter().filter(|result| result.outcome == Verdict::Passed).map(|result| result.id).collect())
    }
}

/// Returns the names of the projects.
pub fn lay_out(dir: &Path) -> Result<Vec<String>> {
    let challenges = challenges()?;
    if let Some(taken) = challenges.iter().map(|challenge| dir.join(&challenge.name)).find(|root| root.exists()) {
        return Err(Error::new(format!("{} exists already", taken.display())).remedy("name a new folder"));
    }
    challenges
        .into_iter()
        .map(|challenge| challenge.lay_out(&dir.join(&challenge.name)).map(|()| challenge.name))
        .collect()
}

pub fn score(dir: &Path) -> Result<Vec<Score>> {
    let challenges = challenges()?;
    if !challenges.iter().any(|challenge| dir.join(&challenge.name).is_dir()) {
        return Err(Error::new(format!("{} holds no challenge", dir.display()))
            .remedy("lay them out with `cargo forge challenge init DIR`"));
    }
    let progress = Progress::start("scoring");
    let score = |challenge: &Challenge| {
        progress.update(&format!("scoring {}", challenge.name));
        let Challenge { name, stack, bugs, .. } = challenge;
        let unscored = |error: Error| Score {
            challenge: name.clone(),
            stack: stack.clone(),
            bugs: bugs.len(),
            problem: Some(error.message),
            ..Score::default()
        };
        challenge.score(&dir.join(name)).unwrap_or_else(unscored)
    };
    let scores = challenges.iter().map(score).collect();
    crate::process::check_interrupt().map(|()| scores)
}

impl Score {
    pub fn finding(&self) -> Option<Finding> {
        let (exit, what) = match &self.problem {
            _ if !(self.tests_intact && self.locks_intact) => {
                (Exit::Tampered, "its tests or locks were changed or removed".to_owned())
            }
            Some(problem) => (Exit::CannotJudge, problem.clone()),
            None if self.fixed.len() < self.bugs => (Exit::Failing, "not every bug is fixed".to_owned()),
            None => return None,
        };
        Some(Finding::new("challenge/open", exit, format!("{}: {what}", self.challenge)))
    }
}
