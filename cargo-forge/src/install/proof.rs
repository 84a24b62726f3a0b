//! Checks that each runner finds the same tests after `init` as before it.

use crate::error::{Error, Result};
use crate::files::Edit;
use crate::locks::Project;
use crate::locks::verify::RunContext;
use crate::report::{Progress, some_of, tail};
use crate::stack::{Collection, Version};
use crate::tree::Tree;
use std::path::Path;

pub struct Prover<'a> {
    pub root: &'a Path,
    pub context: RunContext<'a>,
    pub progress: &'a Progress,
}

impl Prover<'_> {
    /// Whether the project's runner is installed. One that is too old is an error.
    pub fn has_runner(&self, project: &Project) -> Result<bool> {
        let tree = Tree::open(self.root);
        let versions = project.stack.versions(&self.context.session(&tree, project, &[])?);
        versions.iter().flatten().try_for_each(Version::require_supported)?;
        Ok(versions.is_ok())
    }

    pub fn collect(&self, project: &Project) -> Result<Collection> {
        self.progress.update(&format!("asking {project} for its tests"));
        let found = project.stack.collect(&self.context.session(&Tree::open(self.root), project, &[])?);
        crate::process::check_interrupt()?;
        Ok(found.unwrap_or_else(|error| Collection { broken: Some(error.message), ..Collection::default() }))
    }

    /// Fails unless the runner still finds all that it found `before`, and nothing else.
    pub fn require_the_same(&self, project: &Project, before: &Collection) -> Result<()> {
        let after = self.collect(project)?;
        // Where some files did not load before, the wiring may have mended that.
        let gained = after.tests.difference(&before.tests).filter(|_| before.broken.is_none());
        let lost = before.tests.difference(&after.tests).count();
        let facts = after.facts.difference(&before.facts).filter(|_| before.broken.is_none());
        let mut differences: Vec<String> = facts.cloned().collect();
        // A title that holds a time or a random value differs in any two runs.
        if after.tests.len() != before.tests.len() && (lost > 0 || before.broken.is_none()) {
            differences.extend(before.tests.difference(&after.tests).map(|test| format!("no longer found: {test}")));
            differences.extend(gained.map(|test| format!("newly found: {test}")));
        }
        if let Some(reason) = after.broken.as_ref().filter(|_| before.broken.is_none()) {
            differences.push(format!("it fails: {}", reason.lines().next().unwrap_or("")));
        }
        if differences.is_empty() {
            return Ok(());
        }
        let output = after.broken.map(|_| format!("\n{}", tail(&after.log, 15))).unwrap_or_default();
        let what = some_of(&differences, 5);
        Err(Error::new(format!("wiring would change what {project} finds, so nothing was changed\n{what}{output}"))
            .remedy("wire up the other projects by naming them; `--no-proof` wires this one up all the same"))
    }
}

/// The edits that put `paths` back as they are now.
pub fn undoing<'a>(root: &Path, paths: impl IntoIterator<Item = &'a String>) -> Vec<Edit> {
    paths.into_iter().map(|path| Edit { path: path.clone(), content: std::fs::read(root.join(path)).ok() }).collect()
}
