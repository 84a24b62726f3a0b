//! What cargo finds, without running a test.

use super::build::{Build, cargo, cargo_test, lock_build_cache};
use super::suite::flag;
use crate::error::Result;
use crate::seal::rust::package::{MANIFEST, Package};
use crate::seal::rust::selector::Selector;
use crate::stack::{Collection, Session};
use cargo_metadata::{Metadata, MetadataCommand};
use forge_lock::rust::GUARD_TARGET;
use std::collections::HashSet;

fn metadata(session: &Session<'_>) -> Result<(Option<Metadata>, crate::process::Finished)> {
    let mut command = cargo(session);
    command.args(["metadata", "--format-version=1", "--no-deps", "--offline"]);
    let mut finished = session.prepare(command)?;
    Ok((MetadataCommand::parse(std::mem::take(&mut finished.stdout)).ok(), finished))
}

/// The package's targets, and the members of its workspace. The guard is a separate target, so it cannot affect them.
pub fn targets(session: &Session<'_>) -> Result<Collection> {
    let (metadata, finished) = metadata(session)?;
    let packages = || metadata.iter().flat_map(|it| &it.packages);
    let own = packages().filter(|it| it.manifest_path == session.project_dir().join(MANIFEST));
    let targets = own.flat_map(|it| &it.targets).filter(|it| it.test && it.name != GUARD_TARGET).map(flag);
    let facts = packages().map(|it| format!("{} is in the workspace", it.name)).collect();
    Ok(Collection { facts, ..Collection::listed(targets, &finished) })
}

/// Only the test programs know what macros make of the source, so this is not asked of a project that was never built.
pub fn uncovered(session: &Session<'_>) -> Result<Collection> {
    if !metadata(session)?.0.is_some_and(|it| it.target_directory.join("debug/deps").is_dir()) {
        let broken = Some(crate::invocation::in_hint(
            "its tests are not built; run `cargo test --no-run`, then `cargo forge lock --all`",
        ));
        return Ok(Collection { broken, ..Collection::default() });
    }
    let _turn = lock_build_cache(session);
    let build = Build::fresh(session, &[])?;
    let mut found = Collection { broken: build.failure(), ..Collection::default() };
    let selectors = session.tests.iter().map(|test| Selector::parse(&test.selector));
    let sealed: HashSet<(&str, &str)> = selectors.map(|it| (it.target, it.name)).collect();
    let package = Package::load(session.tree, session.project)?;
    for target in build.artifacts.iter().filter(|it| it.profile.test).map(|it| &it.target) {
        let (flag, kind) = (flag(target), if target.is_test() { "test" } else { "bin" });
        // A harness of the project's own might take `--list` for a reason to run.
        let declared = package.manifest[kind].as_array().into_iter().flatten();
        if target.name == GUARD_TARGET
            || declared.into_iter().any(|it| it["name"] == *target.name && it["harness"] == false)
        {
            continue;
        }
        let mut command = cargo_test(session, &[format!("--{flag}")]);
        command.args(["--", "--list"]);
        let is_sealed = |name: &str| {
            let mut ends = name.match_indices("::").map(|(end, _)| end).chain([name.len()]);
            ends.any(|end| sealed.contains(&(&*flag, &name[..end])))
        };
        let listing = session.execute(command)?.stdout;
        let names = listing.lines().filter_map(|line| line.strip_suffix(": test")).filter(|name| !is_sealed(name));
        let file = crate::paths::from_disk(session.tree.root(), target.src_path.as_std_path()).unwrap_or_default();
        found.tests.extend(names.map(|name| format!("{file}::{name}")));
    }
    Ok(found)
}
