//! An agent or a model in the role of Breaker.

use super::Lane;
use super::reply::{self, Claim, Claims};
use crate::error::{Error, Result};
use crate::files::Edit;
use crate::harden::lane::{Attack, Breaker, Brief, Feedback, Hypothesis, Layout};
use crate::harden::prompts::{self, fenced};
use crate::paths;
use crate::tree::Tree;
use std::sync::Arc;

pub const FINDINGS_FILE: &str = "forge-findings.json";

impl Breaker for Lane {
    fn name(&self) -> &str {
        &self.name
    }

    fn prompted(&self) -> Option<&Lane> {
        Some(self)
    }

    fn attack(&self, brief: &Brief<'_>) -> Result<Attack> {
        report_paths(brief).iter().for_each(|path| _ = std::fs::remove_file(brief.workspace.join(path)));
        self.report(brief, brief.prompt)
    }

    fn repair(&self, brief: &Brief<'_>, feedback: &Feedback) -> Result<Attack> {
        let mut shown = std::collections::HashSet::new();
        let mut problems = String::new();
        for (claim, reason) in &feedback.refused {
            problems += &fenced(&format!("The finding \"{}\" was turned away: {reason}", claim.title));
            // A model with no tools has no other memory of what it wrote.
            if claim.layout.path.is_none() || !self.agent.has_tools() {
                let path = claim.layout.path.as_deref().unwrap_or("Its test");
                problems.extend(shown.insert(&claim.test).then(|| format!("{path}:\n{}", fenced(&claim.test))));
            }
        }
        problems.extend(feedback.remarks.iter().map(|remark| fenced(remark)));
        let repair = prompts::render(&Tree::open(brief.workspace), "breaker-repair", &[("problems", &problems)])?;
        self.report(brief, &format!("{}\n{repair}", brief.prompt))
    }
}

impl Lane {
    fn report(&self, brief: &Brief<'_>, prompt: &str) -> Result<Attack> {
        let (form, earlier) =
            (reply::claim_form(self.agent.has_tools().then_some(FINDINGS_FILE)), written_report(brief));
        let answer = (brief.ask)(self, &format!("{prompt}\n{form}\n"));
        let tree = Tree::open(brief.workspace);
        // A report that a repair turn has left as it was still names the tests, which it may have mended.
        let is_superseded = |text: &Arc<str>| {
            Some(text) == earlier.as_ref()
                && answer.as_ref().is_ok_and(|it| reply::claims(it).is_ok_and(|it| !it.is_empty()))
        };
        let written = written_report(brief).filter(|text| !is_superseded(text));
        let (claims, breakdown) = match (written.map(|text| reply::claims(&text)), answer) {
            (Some(Ok(claims)), answer) => (claims, answer.err()),
            (Some(Err(unreadable)), Ok(answer)) => {
                (reply::claims(&answer).ok().filter(|it| !it.is_empty()).ok_or(unreadable)?, None)
            }
            (_, answer) => (reply::claims(&answer?)?, None),
        };
        let Claims { claims, files, withdrawn } = claims;
        for file in files {
            if let Some(path) = within(&tree, &file.path).filter(|path| !path.starts_with(".forge/")) {
                Edit::write(path, file.text).apply(brief.workspace)?;
            }
        }
        let is_outside = |claim: &Claim| within(&tree, &claim.test_file).is_none();
        if let Some(first) = claims.first().filter(|_| claims.iter().all(is_outside)) {
            return Err(Error::new(format!("it put a test outside its copy, at {}", first.test_file)));
        }
        let tree = Tree::open(brief.workspace);
        let hypotheses = claims.into_iter().map(|claim| hypothesis(&tree, brief.project, claim)).collect();
        Ok(Attack { hypotheses, withdrawn, breakdown, ..Attack::default() })
    }
}

/// A lane that has changed into its project's folder writes the file there.
fn report_paths(brief: &Brief<'_>) -> [String; 2] {
    ["", brief.project].map(|dir| paths::join(dir, FINDINGS_FILE))
}

fn written_report(brief: &Brief<'_>) -> Option<Arc<str>> {
    report_paths(brief).iter().find_map(|path| Tree::open(brief.workspace).text(path).ok().flatten())
}

/// The repository path for one that a lane gave.
fn within(tree: &Tree, path: &str) -> Option<String> {
    let relative =
        || Some(paths::join("", path)).filter(|joined| !paths::is_outside(path) && !paths::is_outside(joined));
    paths::from_disk(tree.root(), path.as_ref()).or_else(relative)
}

fn hypothesis(tree: &Tree, project: &str, claim: Claim) -> Hypothesis {
    let locate = |path: &str| {
        let path = within(tree, path).filter(|path| !path.is_empty())?;
        let in_project = paths::join(project, &path);
        Some(if !tree.is_file(&path) && tree.is_file(&in_project) { in_project } else { path })
    };
    let (test_file, named) =
        claim.test_file.split_once("::").map_or((&*claim.test_file, None), |(file, test)| (file, Some(test)));
    let path = locate(test_file);
    let written = path.as_ref().and_then(|path| tree.text(path).ok().flatten());
    let tests = claim.tests.into_iter().chain(named.map(str::to_owned)).collect();
    Hypothesis {
        slug: claim.title.clone(),
        title: claim.title,
        severity: reply::severity(&claim.severity),
        input: claim.input,
        observed: claim.observed,
        expected: claim.expected,
        contract: claim.contract,
        root_cause: claim.root_cause,
        suggested_fix: claim.suggested_fix,
        file: locate(&claim.file).unwrap_or_default(),
        line: claim.line,
        test: written.map_or(claim.test, |text| text.to_string()),
        replay: String::new(),
        layout: Layout { path, tests, variants: claim.variants, ..Layout::default() },
    }
}
