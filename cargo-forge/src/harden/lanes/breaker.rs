//! An agent or a model in the role of Breaker.

use super::Lane;
use super::reply::{self, Claim};
use crate::error::{Error, Result};
use crate::harden::Isolation;
use crate::harden::lane::{Attack, Breaker, Brief, Hypothesis, Job, Role};
use crate::harden::prompts::fenced;
use crate::paths;
use crate::tree::Tree;
use std::time::Duration;

pub const FINDINGS_FILE: &str = "forge-findings.json";

pub struct Prompted<'a> {
    pub lane: &'a Lane,
    pub isolation: &'a Isolation,
    pub reading: &'a [String],
    pub time: Option<Duration>,
}

impl Prompted<'_> {
    fn ask(&self, brief: &Brief<'_>, prompt: &str) -> Result<Attack> {
        let form = reply::claim_form(self.lane.agent.has_tools().then_some(FINDINGS_FILE));
        let prompt = format!("{prompt}\n{form}\n");
        let Self { isolation, reading, time, .. } = *self;
        let answer = self.lane.ask(&Job {
            role: Role::Breaker,
            round: brief.round,
            prompt: &prompt,
            workspace: brief.workspace,
            reading,
            time,
            isolation,
        })?;
        let tree = Tree::open(brief.workspace);
        let claims = reply::claims(&tree.text(FINDINGS_FILE)?.map_or(answer, |text| isolation.redact(&text)))?;
        let hypotheses = claims.into_iter().map(|claim| self.hypothesis(&tree, claim)).collect::<Result<_>>()?;
        Ok(Attack { hypotheses, ..Attack::default() })
    }

    fn hypothesis(&self, tree: &Tree, claim: Claim) -> Result<Hypothesis> {
        let within = |path: &str| {
            paths::from_disk(tree.root(), path.as_ref()).or_else(|| {
                Some(paths::join("", path)).filter(|joined| !paths::is_outside(path) && !paths::is_outside(joined))
            })
        };
        let test = match claim.test_file.as_str() {
            "" => claim.test,
            path => {
                let path =
                    within(path).ok_or_else(|| Error::new(format!("it put a test outside its copy, at {path}")))?;
                self.isolation.redact(tree.text(&path)?.as_deref().unwrap_or(""))
            }
        };
        let Claim { title, input, observed, expected, contract, root_cause, suggested_fix, line, .. } = claim;
        let (slug, severity, file) =
            (title.clone(), reply::severity(&claim.severity), within(&claim.file).unwrap_or_default());
        Ok(Hypothesis {
            title,
            slug,
            severity,
            input,
            observed,
            expected,
            contract,
            root_cause,
            suggested_fix,
            file,
            line,
            test,
            replay: String::new(),
        })
    }
}

impl Breaker for Prompted<'_> {
    fn name(&self) -> &str {
        &self.lane.name
    }

    fn attacks(&self, _stack: &str) -> bool {
        true
    }

    fn attack(&self, brief: &Brief<'_>) -> Result<Attack> {
        self.ask(brief, brief.prompt)
    }

    fn repair(&self, brief: &Brief<'_>, hypothesis: &Hypothesis, error: &str) -> Result<Attack> {
        if self.lane.agent.has_tools() {
            return Ok(Attack::default());
        }
        let (title, test, error) = (&hypothesis.title, fenced(&hypothesis.test), fenced(error));
        self.ask(brief, &format!("{}\nYour test for \"{title}\" did not run:\n{test}{error}Report that one finding again, with the test mended.\n", brief.prompt))
    }
}
