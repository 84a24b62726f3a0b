//! The files as they were when something was locked or approved, kept in local state until git has them.

use crate::error::Result;
use crate::files::{self, Edit};
use crate::git::Git;
use crate::roles::{self, Language};
use crate::tree::{Input, Observed, Probe, Trace, Tree, listing_text};
use crate::{paths, platform};
use forge_lock::Digest;
use forge_lock::store::lines::{self, Writer};
use forge_lock::store::{FORGE_DIR, RECORD_SUFFIX};
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

const HEADER: &str = "forge-snapshot";
pub const SNAPSHOTS_DIR: &str = "snapshots";
pub const TEXTS_DIR: &str = "texts";

/// No copy is kept of a larger file.
const KEPT_TEXT_LIMIT: usize = 4 << 20;

#[derive(Default)]
pub struct Snapshot {
    /// What the inputs are laid over; the present files, if there is none.
    pub commit: Option<String>,
    pub inputs: Vec<Input>,
    pub executable: Vec<String>,
    /// The names of the records that were made with it.
    pub records: Vec<String>,
}

/// Keeps, below `dir`, what `traces` read and all other code, as far as HEAD cannot give it back. `made` are the store
/// files that go with it, and the last gives it its name.
pub fn save(dir: &Path, made: &[&str], tree: &Tree, home: (&Path, Option<&Git>), traces: &[Arc<Trace>]) -> Result<()> {
    let (mut out, Some(name)) = (Writer::new(HEADER), made.last()) else { return Ok(()) };
    made.iter().filter(|name| name.ends_with(RECORD_SUFFIX)).for_each(|name| out.line(&["record", name]));
    let mut uncommitted: Option<HashSet<String>> = None;
    if let Some((git, commit)) = home.1.and_then(|git| Some((git, git.commit_of("HEAD")?))) {
        uncommitted = Some([git.changed_since(&commit)?, git.untracked()?].into_iter().flatten().collect());
        out.line(&["commit", &commit]);
    }
    let on_disk = Tree::open(home.0);
    let may_run = |path: &&String| {
        let is_code = Language::of(path).is_some() || roles::is_loaded_unasked(paths::parent(path), path);
        (is_code || roles::in_test_folder(path)) && paths::below(FORGE_DIR, path).is_none()
    };
    let ((), rest) =
        tree.traced(|tree| uncommitted.iter().flatten().filter(may_run).for_each(|it| drop(tree.bytes(it))));
    let rest = Arc::new(rest);
    for input in Trace::inputs(traces.iter().chain([&rest])) {
        let is_in_git = |changed: &HashSet<String>| match &input.probe {
            Probe::Content(path) => !changed.contains(path) && on_disk.confirms(input),
            probe => matches!(probe, Probe::Listing { .. }) || !changed.contains(input.path()),
        };
        if uncommitted.as_ref().is_some_and(is_in_git) || matches!(input.probe, Probe::Ignored(_)) {
            continue;
        }
        input.write(&mut out);
        let content = match &input.probe {
            Probe::Listing { dir, glob } => Some(listing_text(&tree.whole_listing(dir, glob)?).into_bytes().into()),
            Probe::Content(path) => tree.bytes(path)?,
            _ => None,
        };
        if let (Observed::Bytes(digest), Some(content)) =
            (input.observed, content.filter(|it| it.len() <= KEPT_TEXT_LIMIT))
        {
            files::write(&dir.join(TEXTS_DIR).join(digest.to_string()), &content)?;
        }
        if matches!(input.probe, Probe::Content(_)) && platform::is_executable(&tree.root().join(input.path())) {
            out.line(&["executable", input.path()]);
        }
    }
    files::write(&dir.join(SNAPSHOTS_DIR).join(name), out.finish().as_bytes())
}

/// Those below `dir`, newest first.
pub(super) fn load_all(dir: &Path) -> Vec<Snapshot> {
    let mut files: Vec<_> = std::fs::read_dir(dir.join(SNAPSHOTS_DIR)).into_iter().flatten().flatten().collect();
    files.sort_by_cached_key(|file| std::cmp::Reverse(file.metadata().and_then(|meta| meta.modified()).ok()));
    let load = |file: &std::fs::DirEntry| {
        let mut snapshot = Snapshot::default();
        let text = std::fs::read_to_string(file.path()).ok()?;
        let read = lines::parse_text(&text, (HEADER, 2), &mut |keyword, fields| {
            match keyword {
                "commit" => {
                    snapshot.commit =
                        Some(fields.text().filter(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit()))?)
                }
                "record" => snapshot.records.push(fields.text()?),
                "executable" => snapshot.executable.push(fields.path()?),
                _ => snapshot.inputs.push(Input::read(keyword, fields)?),
            }
            Some(())
        });
        read.ok().map(|()| snapshot)
    };
    files.iter().filter_map(load).collect()
}

/// `base` with the files that give `inputs` their answers, and the files whose text `kept` does not have.
pub(super) fn lay_over<'a>(
    base: &Tree,
    inputs: impl IntoIterator<Item = &'a Input>,
    kept: &dyn Fn(Digest) -> Option<Vec<u8>>,
) -> (Tree, Vec<&'a str>) {
    let (mut edits, mut lost) = (Vec::new(), Vec::new());
    for input in inputs.into_iter().filter(|input| !base.confirms(input)) {
        let all_but = |dir: &str, glob: &str, listed: &str| {
            let (listed, files): (HashSet<&str>, _) =
                (listed.lines().collect(), base.list(dir, glob).unwrap_or_default());
            files.iter().filter(|file| !listed.contains(file.as_str())).map(Edit::remove).collect::<Vec<_>>()
        };
        match (&input.probe, input.observed) {
            (Probe::Content(path), Observed::Bytes(digest)) => match kept(digest) {
                Some(text) => edits.push(Edit::write(path, text)),
                None => lost.push(path.as_str()),
            },
            (Probe::Kind(path), Observed::Absent) if base.is_dir(path) => edits.extend(all_but(path, "**", "")),
            (Probe::Content(path) | Probe::Kind(path), Observed::Absent) => edits.push(Edit::remove(path)),
            (Probe::Listing { dir, glob }, Observed::Bytes(digest)) => {
                match if digest == Digest::of("") { Some(Vec::new()) } else { kept(digest) } {
                    Some(listed) => edits.extend(all_but(dir, glob, &String::from_utf8_lossy(&listed))),
                    None => lost.push(dir),
                }
            }
            _ => {}
        }
    }
    (base.edited(edits), lost)
}
