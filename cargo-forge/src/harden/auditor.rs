//! A model as a second, read-only reader of a change. It sees only what it is given, and its word is never tampering.

use super::lane::{Job, Role};
use super::lanes::{Lane, reply};
use super::patch::file_patch;
use super::{Isolation, prompts};
use crate::audit::gates::Gate;
use crate::audit::{self, ChangedFile, HEADINGS};
use crate::config::Config;
use crate::error::Result;
use crate::locks::Selection;
use crate::report::{Finding, Place, tail};
use crate::severity::Severity;
use crate::tree::Tree;
use crate::{files, paths};

pub enum Material<'a> {
    Code { task: &'a str, patch: &'a str, gates: &'a str },
    Prose { path: &'a str, text: &'a str },
}

fn is_prose(path: &str) -> bool {
    ["md", "markdown", "rst", "txt", "adoc", "tex"].contains(&paths::extension(path))
}

/// The auditor's findings. It is shown no key, whether from the environment or from a file.
pub fn audit(
    lane: &Lane,
    tree: &Tree,
    material: &Material<'_>,
    isolation: &Isolation,
    transcript: &(dyn Fn(&str, &str) + Sync),
) -> Result<Vec<Finding>> {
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
    let prompt = isolation.redact(&format!("{}\n{}", audit::masked(&prompt), reply::AUDIT_FORM));
    let job = Job {
        role: Role::Auditor,
        round: 0,
        prompt: &prompt,
        workspace: empty.path(),
        copy: None,
        transcript,
        reading: &[],
        test_commands: "",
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
        finding.place = (!remark.file.is_empty()).then(|| Place { line: remark.line, ..Place::file(&remark.file) });
        let finding =
            finding.evidence(remark.evidence).note(format!("said by {}, and not proven", lane.name)).remedy(remark.fix);
        Finding { fingerprint: Some(finding.identity()), ..finding }
    };
    Ok(reply::remarks(&answer)?.into_iter().map(finding).collect())
}

/// Has `lane` read the selected part of `change`, and the whole of each prose file that `selection` names.
/// A lane that fails gives a finding, so that it hides no other.
pub fn audit_selection(
    lane: &Lane,
    tree: &Tree,
    change: &[ChangedFile],
    gates: &[Gate],
    selection: &Selection,
) -> Result<Vec<Finding>> {
    let isolation = Isolation::new(tree.root(), &*Config::load(tree)?);
    let ask = |material: Material<'_>| {
        audit(lane, tree, &material, &isolation, &|_, _| ()).unwrap_or_else(|error| vec![error.into()])
    };
    let prose: Vec<&String> =
        selection.patterns.iter().map(|named| &named.path).filter(|path| is_prose(path)).collect();
    let code = change.iter().filter(|file| selection.covers_file(&file.path) && !prose.contains(&&file.path));
    let patch: String =
        code.map(|file| file_patch(&file.path, file.before.as_deref(), file.after.as_deref())).collect();
    let gates: String = gates.iter().map(|gate| format!("{}:\n{}\n", gate.name, tail(&gate.log, 20))).collect();
    let mut findings = Vec::new();
    if !patch.is_empty() {
        findings.extend(ask(Material::Code { task: "", patch: &patch, gates: &gates }));
    }
    for path in prose {
        findings.extend(ask(Material::Prose { path, text: tree.text(path)?.as_deref().unwrap_or("") }));
    }
    Ok(findings)
}
