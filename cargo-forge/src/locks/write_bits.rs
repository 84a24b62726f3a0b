//! `lock --read-only`, and its undoing. The bits only prevent accidents; no verdict depends on them.

use super::LockRef;
use super::acquire::Chosen;
use crate::error::{Context, Result};
use crate::platform;
use crate::report::Finding;
use crate::tree::Tree;
use std::collections::BTreeSet;
use std::path::Path;

/// Makes the files that hold nothing but tests read-only, and warns about the others.
pub fn take(tree: &Tree, chosen: &[Chosen]) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for Chosen { sealed, .. } in chosen {
        let (project, file) = (&sealed.project, &sealed.file);
        let without_tests = project.stack.hide_tests(tree, &project.dir, file)?.and_then(|edit| edit.content);
        if without_tests.is_some() {
            findings.push(Finding::warning(
                "lock/writable",
                format!("{file} stays writable, since it holds more than tests"),
            ));
        } else {
            platform::set_writable(&tree.root().join(file), false).cannot(|| format!("make {file} read-only"))?;
        }
    }
    Ok(findings)
}

pub fn give_back(root: &Path, released: &[&LockRef]) -> Result<()> {
    let files: BTreeSet<&String> = released.iter().map(|lock_ref| &lock_ref.record().file).collect();
    for file in files.into_iter().filter(|file| root.join(file).is_file()) {
        platform::set_writable(&root.join(file), true).cannot(|| format!("make {file} writable"))?;
    }
    Ok(())
}
