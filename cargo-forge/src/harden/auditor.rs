//! A model as a second, read-only reader of a change. It sees only what it is given, and its word is never tampering.

use super::lane::{Job, Role};
use super::lanes::{Lane, reply};
use super::{Isolation, prompts};
use crate::audit::{self, HEADINGS};
use crate::error::Result;
use crate::report::{Finding, Place};
use crate::severity::Severity;
use crate::tree::Tree;
use crate::{files, paths};

pub use super::snapshot::file_patch;

pub enum Material<'a> {
    Code { task: &'a str, patch: &'a str, gates: &'a str },
    Prose { path: &'a str, text: &'a str },
}

pub fn is_prose(path: &str) -> bool {
    ["md", "markdown", "rst", "txt", "adoc", "tex"].contains(&paths::extension(path))
}

/// The auditor's findings, and what it cost.
pub fn audit(lane: &Lane, tree: &Tree, material: &Material<'_>, isolation: &Isolation) -> Result<(Vec<Finding>, f64)> {
    let prompt = match material {
        Material::Code { task, patch, gates } => prompts::render(
            tree,
            "auditor",
            &[("task", task), ("patch", &prompts::fenced(patch)), ("gates", &prompts::fenced(gates))],
        )?,
        Material::Prose { path, text } => {
            prompts::render(tree, "prose-auditor", &[("path", path), ("text", &prompts::fenced(text))])?
        }
    };
    let empty = files::scratch_dir("auditor")?;
    let prompt = isolation.redact(&format!("{prompt}\n{}", reply::AUDIT_FORM));
    let job = Job {
        role: Role::Auditor,
        round: 0,
        prompt: &prompt,
        workspace: empty.path(),
        reading: &[],
        time: None,
        isolation,
    };
    let answer = lane.ask(&job)?;
    let finding = |remark: reply::Remark| {
        let heading = remark.heading.to_lowercase();
        let family =
            HEADINGS.iter().find(|(family, name)| heading.starts_with(family) || heading == name.to_lowercase());
        let rule = match material {
            Material::Prose { .. } => format!(
                "prose/{}",
                ["legal", "leak"].into_iter().find(|angle| heading.contains(angle)).unwrap_or("accuracy")
            ),
            Material::Code { .. } => format!("{}/auditor", family.map_or("boundary", |(family, _)| family)),
        };
        let mut finding = audit::graded(&rule, reply::severity(&remark.severity).min(Severity::High), remark.title);
        finding.place = (!remark.file.is_empty())
            .then(|| Place { line: remark.line.filter(|line| *line > 0), ..Place::file(&remark.file) });
        let finding =
            finding.evidence(remark.evidence).note(format!("said by {}, and not proven", lane.name)).remedy(remark.fix);
        Finding { fingerprint: Some(finding.identity()), ..finding }
    };
    Ok((reply::remarks(&answer.text)?.into_iter().map(finding).collect(), answer.cost_usd))
}
