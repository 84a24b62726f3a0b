//! Taking new locks: finding the tests that a user named, and recording those that have no lock yet.

use super::projects::Survey;
use super::unseen::Unseen;
use super::{LockRef, Project, Sealed, Selection, Transaction, attributed};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::report::Finding;
use crate::seal::{PartKind, SealedTest};
use crate::tree::Tree;
use rayon::prelude::*;
use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

/// Tests of one file, by name.
pub struct Chosen {
    pub sealed: Sealed,
    pub names: Vec<String>,
}

impl Chosen {
    pub fn all(sealed: Sealed) -> Self {
        Self { names: sealed.seal.tests.iter().map(|test| test.name.clone()).collect(), sealed }
    }

    pub fn tests(&self) -> impl Iterator<Item = &SealedTest> {
        self.names.iter().filter_map(|name| self.sealed.test(name))
    }
}

/// The tests that `selection` names, and what stood in the way. With no names, and in a file that has attributed tests,
/// only those count, unless `all` is set or config requires locks there.
pub fn choose(tree: &Tree, selection: &Selection, all: bool) -> Result<(Vec<Chosen>, Vec<Finding>)> {
    let survey = Survey::of(tree)?;
    let attributed_only = selection.is_everything() && !all;
    let is_required = super::projects::exclusion(&Config::load(tree)?.lock.require)?;
    let wanted = |file: &&String| {
        selection.covers_file(file) && (!attributed_only || is_required(file) || attributed::may_be_in(tree, file))
    };
    let sealed: Vec<Result<Option<Sealed>>> =
        survey.files.par_iter().filter(wanted).map(|file| seal(tree, &survey, file)).collect();
    let (mut chosen, mut findings) = (Vec::new(), Vec::<Finding>::new());
    let mut unseen = Unseen::default();
    let mut matched = vec![false; selection.patterns.len()];
    for sealed in sealed {
        let sealed = match sealed {
            Ok(Some(sealed)) => sealed,
            Ok(None) => continue,
            Err(error) => {
                if !findings.iter().any(|known| known.title == error.message) {
                    findings.push(error.into());
                }
                continue;
            }
        };
        let has_attributed = sealed.seal.tests.iter().any(|test| test.attributed);
        let mut names = Vec::new();
        for test in &sealed.seal.tests {
            let by_path = all || test.attributed || is_required(&sealed.file) || !(has_attributed || attributed_only);
            let mut is_named = selection.is_everything() && by_path;
            for (pattern, matched) in selection.patterns.iter().zip(&mut matched) {
                if (by_path || pattern.test.is_some()) && pattern.matches(&sealed.file, &test.name) {
                    (is_named, *matched) = (true, true);
                }
            }
            names.extend(is_named.then(|| test.name.clone()));
        }
        unseen.add(&sealed.file, &sealed.seal.unseen);
        if !names.is_empty() {
            chosen.push(Chosen { sealed, names });
        }
    }
    if !attributed_only {
        unseen.add_doctests(tree, &survey, selection);
        findings.extend(unseen.warnings(tree));
    }
    if let Some((pattern, _)) = selection.patterns.iter().zip(matched).find(|(_, matched)| !matched)
        && !findings.iter().any(Finding::is_error)
    {
        tree.bytes(&pattern.path)?;
        let remedy = match tree.is_file(&pattern.path) || tree.is_dir(&pattern.path) {
            true => {
                "name a file, a folder or FILE::TEST with tests that the project's runner collects, and that git does not ignore"
            }
            false => "there is no such file or folder; check the spelling",
        };
        findings.push(Error::new(format!("`{}` matches no test", pattern.typed)).remedy(remedy).into());
        chosen.clear();
    }
    Ok((chosen, findings))
}

/// `file` as the nearest project that finds tests in it seals it.
pub fn seal(tree: &Tree, survey: &Survey, file: &str) -> Result<Option<Sealed>> {
    for project in survey.owners(tree, file)? {
        let sealed = Sealed::new(tree, project, file)?;
        if !sealed.seal.tests.is_empty() || !sealed.seal.unseen.is_empty() {
            return Ok(Some(sealed));
        }
    }
    Ok(None)
}

/// Whether `project` finds tests in `file`. One that cannot be read may have some.
pub fn has_tests(tree: &Tree, project: &Project, file: &str) -> bool {
    let has_some = |sealed: Sealed| !sealed.seal.tests.is_empty() || !sealed.seal.unseen.is_empty();
    project.stack.claims(tree, &project.dir, file).unwrap_or(true)
        && Sealed::new(tree, project, file).map_or(true, has_some)
}

#[derive(Default)]
pub struct Acquired {
    pub locked: Vec<String>,
    pub already_locked: Vec<String>,
    /// The support that the new locks seal, in words.
    pub support: BTreeSet<String>,
}

/// Locks the tests among `chosen` whose ids are not `taken`, and the settings of projects that have no lock on them.
pub fn record(
    tree: &Tree,
    chosen: &[Chosen],
    taken: &HashSet<String>,
    locks: &[LockRef],
    transaction: &mut Transaction,
) -> Result<Acquired> {
    let settings = locks.iter().filter(|lock_ref| !lock_ref.is_test());
    let mut with_settings: HashSet<(&str, &str)> = settings.map(LockRef::project_key).collect();
    let (mut acquired, mut settings, mut files) = (Acquired::default(), Vec::new(), Vec::new());
    for file in chosen {
        let Sealed { project, .. } = &file.sealed;
        let (old, new): (Vec<&SealedTest>, Vec<&SealedTest>) =
            file.tests().partition(|test| taken.contains(&file.sealed.id(test)));
        acquired.already_locked.extend(old.iter().map(|test| file.sealed.id(test)));
        if new.is_empty() {
            continue;
        }
        require_wiring(tree, project, &file.sealed.file)?;
        if with_settings.insert(project.key()) {
            settings.push(Sealed::new(tree, project, "")?);
            acquired.support.insert(format!("the runner settings of {project}"));
        }
        acquired.locked.extend(new.iter().map(|test| file.sealed.id(test)));
        files.push((&file.sealed, new));
    }
    files.extend(settings.iter().map(|sealed| (sealed, sealed.seal.tests.iter().collect())));
    let records = transaction.lock(tree, &files)?;
    let parts = records.iter().filter(|stored| !stored.record.is_settings()).flat_map(|stored| &stored.record.parts);
    let support = parts.filter(|part| matches!(part.kind, PartKind::Support | PartKind::Data | PartKind::Ambient));
    let mut seen = HashSet::new();
    acquired.support.extend(support.filter(|part| seen.insert(Arc::as_ptr(part))).map(
        |part| match part.name.as_str() {
            "" => part.file.clone(),
            name => format!("{name} in {}", part.file),
        },
    ));
    Ok(acquired)
}

fn require_wiring(tree: &Tree, project: &Project, file: &str) -> Result<()> {
    match project.stack.is_wired(tree, &project.dir, file)? {
        true => Ok(()),
        false => Err(Error::new(format!("{project} is not wired up for {file}")).remedy("run `cargo forge init`")),
    }
}
