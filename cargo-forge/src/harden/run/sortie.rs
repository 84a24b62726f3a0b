//! Which Breakers attack which projects in a round, and what each is told.

use super::Run;
use super::attack::View;
use crate::audit::{Role, Roles, source};
use crate::error::Result;
use crate::harden::builtin::Builtin;
use crate::harden::copy::Copy;
use crate::harden::lane::Breaker;
use crate::harden::prompts;
use crate::harden::snapshot::Snapshot;
use crate::locks::Project;
use crate::paths;
use crate::seal::rust::package::Package;
use crate::stack::TestWish;
use crate::tree::Tree;

const RISKY_WORDS: [&str; 14] = [
    "auth",
    "token",
    "password",
    "secret",
    "crypt",
    "jwt",
    "session",
    "payment",
    "billing",
    "permission",
    "sanitiz",
    "redact",
    "unsafe",
    "mutex",
];

/// One Breaker at work on one project.
pub(super) struct Sortie {
    pub name: String,
    /// An index into the run's Breakers; none for the built-in one.
    pub lane: Option<usize>,
    pub project: Project,
    pub copy: Copy,
    pub prompt: String,
    pub reading: Vec<String>,
}

impl Run<'_> {
    pub(super) fn sorties(&self, tree: &Tree, view: &View, round: u32) -> Result<Vec<Sortie>> {
        let seats = self.prompted_seats(view);
        let mut sorties = Vec::new();
        for (number, project) in self.projects.iter().enumerate() {
            sorties.extend(self.builtin_sortie(number)?);
            for seat in 0..seats {
                let lane = seat % self.breakers.len();
                let name = format!("{} #{}", self.breakers[lane].name, seat + 1);
                let prompt = self.breaker_prompt(tree, view, project, seat, &name, round)?;
                let changed = view.changed.iter().map(|(path, _)| path);
                let reading = self.reading(&view.snapshot, changed, Some(project), seat + round as usize)?;
                sorties.push(Sortie {
                    name,
                    lane: Some(lane),
                    project: project.clone(),
                    copy: self.breaker_copy(number, seat + 1)?,
                    prompt,
                    reading,
                });
            }
        }
        Ok(sorties)
    }

    /// The built-in Breaker's, if it attacks the project with this number.
    pub(super) fn builtin_sortie(&self, number: usize) -> Result<Option<Sortie>> {
        let project = &self.projects[number];
        if !self.uses_builtin || !self.leads_its_workspace(project) {
            return Ok(None);
        }
        Ok(Some(Sortie {
            name: Builtin.name().to_owned(),
            lane: None,
            project: project.clone(),
            copy: self.breaker_copy(number, 0)?,
            prompt: String::new(),
            reading: Vec::new(),
        }))
    }

    fn breaker_copy(&self, project: usize, slot: usize) -> Result<Copy> {
        Copy::new(&self.dir.path.join("lanes").join(format!("breaker-{project}-{slot}")), &self.repo.root, &self.blobs)
    }

    /// Two prompted Breakers, or up to four where the work touches something risky; and each named lane at least once.
    fn prompted_seats(&self, view: &View) -> usize {
        let subject =
            format!("{} {:?} {}", self.state.options.task, self.state.options.focus, view.diff).to_lowercase();
        let risks = RISKY_WORDS.iter().filter(|word| subject.contains(*word)).count();
        if self.breakers.is_empty() { 0 } else { (2 + risks.min(2)).max(self.breakers.len()) }
    }

    /// The built-in Breaker takes on a whole Cargo workspace, so one member stands for each.
    pub(super) fn leads_its_workspace(&self, project: &Project) -> bool {
        let tree = Tree::open(&self.work.root);
        let workspace =
            |member: &Project| Package::load(&tree, &member.dir).ok().map(|package| package.workspace.0.clone());
        let mut members = self
            .projects
            .iter()
            .filter(|other| Builtin.attacks(other.stack.name()) && workspace(other) == workspace(project));
        members.next().is_some_and(|first| first.key() == project.key())
    }

    /// Source files for a lane without tools: `first`, then the rest, from a start that differs between lanes and rounds.
    pub(super) fn reading<'p>(
        &self,
        snapshot: &Snapshot,
        first: impl Iterator<Item = &'p String>,
        project: Option<&Project>,
        turn: usize,
    ) -> Result<Vec<String>> {
        let (roles, focus) = (Roles::new(&self.config)?, &self.state.options.focus);
        let is_source = |path: &&String| {
            roles.of(path) == Role::Implementation
                && (source::language_of(path).is_some() || paths::file_name(path) == "README.md")
        };
        let in_scope = |path: &&String| {
            project.is_none_or(|project| paths::below(&project.dir, path).is_some())
                && (focus.is_empty() || focus.iter().any(|dir| paths::below(dir, path).is_some()))
        };
        let mut rest: Vec<String> = snapshot.0.keys().filter(is_source).filter(in_scope).cloned().collect();
        fastrand::Rng::with_seed(self.state.options.seed.wrapping_add(turn as u64)).shuffle(&mut rest);
        let mut seen = std::collections::HashSet::new();
        Ok(first.cloned().chain(rest).filter(|path| seen.insert(path.clone())).collect())
    }

    fn breaker_prompt(
        &self,
        tree: &Tree,
        view: &View,
        project: &Project,
        seat: usize,
        name: &str,
        round: u32,
    ) -> Result<String> {
        let options = &self.state.options;
        let mut changed = view.changed.iter().map(|(path, _)| path.as_str());
        let subject = changed.find(|path| paths::below(&project.dir, path).is_some());
        let wish = TestWish { slug: "name_of_the_bug", round, dir: options.test_dir.as_deref(), subject };
        let scope = match options.focus.is_empty() {
            true => format!("the project in ./{}", project.dir),
            false => options.focus.join(", "),
        };
        let known: String = self.state.findings.iter().map(|finding| format!("- {}\n", finding.claim.title)).collect();
        let unproven = self.state.rounds.last().into_iter().flat_map(|round| &round.unproven);
        let leads = unproven.filter(|claim| !claim.settled && claim.lane != name).take(12);
        let hypotheses: String = leads.map(|claim| format!("- {} (input: {})\n", claim.title, claim.input)).collect();
        let values = [
            ("angle", prompts::ANGLES[(seat + (round as usize - 1) * 2) % prompts::ANGLES.len()]),
            ("task", &options.task),
            ("invariants", &options.invariants),
            ("scope", &scope),
            ("diff", &prompts::fenced(&prompts::abridged(&view.diff, 24_000))),
            ("known", &known),
            ("hypotheses", &prompts::abridged(&hypotheses, 2_000)),
            ("guide", &prompts::render(tree, "attack-guide", &[])?),
            ("test_path", &project.stack.test_path(tree, &project.dir, &wish)?),
            ("test_guide", &project.stack.test_guide(tree, &project.dir)?),
        ];
        prompts::render(tree, "breaker", &values)
    }
}
