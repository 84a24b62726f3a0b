//! Which Breakers attack which projects in a round, and what each is told.

use super::Run;
use super::view::View;
use crate::audit::source;
use crate::copy::{Copy, Purpose, Snapshot};
use crate::error::Result;
use crate::harden::prompts;
use crate::locks::Project;
use crate::paths;
use crate::roles::{Role, Roles};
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
pub(super) struct BreakerJob {
    pub name: String,
    /// An index into the run's Breakers.
    pub breaker: usize,
    pub project: Project,
    pub copy: Copy,
    /// Where it is told to write, if it reads a prompt.
    pub test_path: Option<String>,
    pub prompt: String,
    pub reading: Vec<String>,
}

impl Run<'_> {
    /// The jobs of a round against `projects`.
    pub(super) fn jobs(&self, tree: &Tree, view: &View, projects: &[Project], round: u32) -> Result<Vec<BreakerJob>> {
        let (prompted, others): (Vec<usize>, Vec<usize>) =
            (0..self.breakers.len()).partition(|at| self.breakers[*at].prompted().is_some());
        let mut jobs = Vec::new();
        for breaker in others {
            for project in self.breakers[breaker].targets(tree, projects).unwrap_or_default() {
                jobs.push(self.job(breaker, &project, None)?);
            }
        }
        for project in projects {
            for (seat, breaker) in prompted.iter().cycle().take(self.seats(view, prompted.len())).enumerate() {
                let mut job = self.job(*breaker, project, Some(seat))?;
                job.reading = self.reading(
                    &view.snapshot,
                    view.files.iter().filter(|path| !crate::secrets::looks_secret(path)),
                    Some(project),
                    seat + round as usize,
                )?;
                self.write_prompt(&mut job, tree, view, seat, round)?;
                jobs.push(job);
            }
        }
        Ok(jobs)
    }

    pub(super) fn job(&self, breaker: usize, project: &Project, seat: Option<usize>) -> Result<BreakerJob> {
        let number = self.projects.iter().position(|other| other.key() == project.key()).unwrap_or(0);
        let slot = seat.map_or_else(|| format!("own-{breaker}"), |seat| (seat + 1).to_string());
        let name = self.breakers[breaker].name();
        Ok(BreakerJob {
            name: seat.map_or_else(|| name.to_owned(), |seat| format!("{name} #{}", seat + 1)),
            breaker,
            project: project.clone(),
            copy: self.copy(&format!("breaker-{number}-{slot}"), Purpose::Blind)?,
            test_path: None,
            prompt: String::new(),
            reading: Vec::new(),
        })
    }

    /// Two for each project, or up to four where the work touches something risky; and one for each named lane at least.
    fn seats(&self, view: &View, lanes: usize) -> usize {
        let subject =
            format!("{} {:?} {}", self.state.options.task, self.state.options.focus, view.diff).to_lowercase();
        let risks = RISKY_WORDS.iter().filter(|word| subject.contains(*word)).count();
        (2 + risks.min(2)).max(lanes)
    }

    /// Source files for a lane without tools: `first`, then the rest, from a start that differs between lanes and rounds.
    pub(super) fn reading<'p>(
        &self,
        snapshot: &Snapshot,
        first: impl Iterator<Item = &'p String>,
        project: Option<&Project>,
        turn: usize,
    ) -> Result<Vec<String>> {
        let (roles, focus) = (Roles::new(&self.repo.root, &self.config)?, &self.state.options.focus);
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

    fn write_prompt(&self, job: &mut BreakerJob, tree: &Tree, view: &View, seat: usize, round: u32) -> Result<()> {
        let (options, project) = (&self.state.options, &job.project);
        let is_code =
            |path: &&String| paths::below(&project.dir, path).is_some() && source::language_of(path).is_some();
        let wish = |subject| TestWish { slug: "module_name", round, dir: options.test_dir.as_deref(), subject };
        let path_for = |subject| project.stack.test_path(tree, &project.dir, &wish(subject));
        let mut beside_the_code = job.reading.iter().filter(is_code).filter_map(|file| path_for(Some(file)).ok());
        let test_path = beside_the_code.next().map_or_else(|| path_for(None), Ok)?;
        let scope = match options.focus.is_empty() {
            true => format!("the project in ./{}", project.dir),
            false => options.focus.join(", "),
        };
        let known: String = self.state.findings.iter().map(|finding| format!("- {}\n", finding.claim.title)).collect();
        let leads = self.state.unsettled().into_iter().map(|claim| {
            let reason = prompts::abridged(&claim.reason, 300).replace('\n', " ");
            format!("- {} (input: {}). Its test was turned away: {reason}\n", claim.title, claim.input)
        });
        let files = match view.files.is_empty() {
            true => String::new(),
            false => format!("Changed files:\n{}", prompts::fenced(&prompts::abridged(&view.files.join("\n"), 6_000))),
        };
        let values = [
            ("angle", prompts::ANGLES[(seat + (round as usize - 1) * 2) % prompts::ANGLES.len()]),
            ("task", &options.task),
            ("invariants", &options.invariants),
            ("scope", &scope),
            ("diff", &(files + &prompts::fenced(&prompts::abridged(&view.diff, 24_000)))),
            ("known", &known),
            (
                "hypotheses",
                &prompts::abridged(&leads.chain(view.narrow_fixes.iter().cloned()).collect::<String>(), 6_000),
            ),
            ("guide", &prompts::render(tree, "attack-guide", &[])?),
            ("test_path", &test_path),
            ("test_guide", &project.stack.test_guide(tree, &project.dir)?),
        ];
        let command = prompts::fenced(&self.test_command(tree, project, Some(&test_path))?);
        job.prompt =
            format!("{}\nThis command runs a test file:\n{command}", prompts::render(tree, "breaker", &values)?);
        job.test_path = Some(test_path);
        Ok(())
    }
}
