use crate::error::{Context, Error, Remedy, Result};
use crate::paths;
use forge_lock::store::Observed;
use globset::{GlobBuilder, GlobMatcher};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

/// The largest file that is read at all.
const FILE_LIMIT: u64 = 1 << 30;

const NEVER_ENTERED: [&str; 6] = [".git", ".hg", ".forge", "node_modules", "__pycache__", ".DS_Store"];

/// Files that mark a folder as a build cache or a virtual environment.
const GENERATED_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub(super) fn read(root: &Path, path: &str, is_inside: impl Fn(&str) -> bool) -> Result<Option<Vec<u8>>> {
    let full = root.join(path);
    let link = match fs::symlink_metadata(&full) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        Err(error) if matches!(error.kind(), ErrorKind::InvalidFilename | ErrorKind::InvalidInput) => return Ok(None),
        link => link.cannot(|| format!("read {path}"))?,
    };
    if !is_inside(if link.is_symlink() { path } else { paths::parent(path) }) {
        return Err(Error::new(format!("{path} leads through a symlink out of the repository"))
            .remedy("put a copy of the file in the repository, in place of the link"));
    }
    let Some(meta) = (if link.is_symlink() { fs::metadata(&full).ok() } else { Some(link) }) else { return Ok(None) };
    if meta.len() > FILE_LIMIT {
        return Err(Error::new(format!(
            "{path} is larger than the limit of {} GiB for a sealed file",
            FILE_LIMIT >> 30
        ))
        .remedy("list it under `implementation` in the [seal] table of .forge/config.toml"));
    }
    meta.is_file().then(|| fs::read(&full).cannot(|| format!("read {path}"))).transpose()
}

pub(super) fn stays_inside(root: &Path, path: &str) -> bool {
    root.join(path).canonicalize().map_or(true, |real| real.starts_with(root))
}

pub(super) fn kind(root: &Path, path: &str) -> Observed {
    match fs::metadata(root.join(path)) {
        Ok(meta) if meta.is_dir() => Observed::Folder,
        Ok(_) => Observed::File,
        Err(_) => Observed::Absent,
    }
}

/// A glob in which `*` stays within one folder and `**` crosses them.
pub fn compile_glob(glob: &str) -> Result<GlobMatcher> {
    let built = GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).empty_alternates(true).build();
    let remedy = "close each `[` and `{`, or put a backslash before it";
    Ok(built.cannot(|| format!("read the glob `{glob}`")).remedy(remedy)?.compile_matcher())
}

pub(super) fn list(
    root: &Path,
    dir: &str,
    glob: &str,
    overlay: &BTreeMap<String, Option<Arc<[u8]>>>,
) -> Result<Vec<String>> {
    // Compiling a glob costs more than listing a small folder, and most are `*suffix` or `**/*suffix`.
    let suffix = glob.strip_prefix("**/").unwrap_or(glob).strip_prefix('*');
    let suffix = suffix.filter(|suffix| !suffix.contains(['*', '?', '[', '{', '/', '\\']));
    let matcher = if suffix.is_some() { None } else { Some(compile_glob(glob)?) };
    let depth = if glob.contains("**") { usize::MAX } else { glob.matches('/').count() };
    let wanted = |path: &str| {
        paths::below(dir, path).is_some_and(|rest| {
            rest.matches('/').count() <= depth
                && !rest.split('/').any(|step| NEVER_ENTERED.contains(&step))
                && suffix.is_none_or(|suffix| rest.ends_with(suffix))
                && matcher.as_ref().is_none_or(|matcher| matcher.is_match(rest))
        })
    };
    let mut files = BTreeSet::new();
    let mut pending = vec![(dir.to_owned(), 0)];
    while let Some((folder, level)) = pending.pop() {
        let entries = entries(root, &folder)?;
        if level > 0 && entries.iter().any(|(name, _)| GENERATED_MARKS.contains(&name.as_str())) {
            continue;
        }
        for (name, is_folder) in entries {
            let path = paths::join(&folder, &name);
            if is_folder && level < depth && !NEVER_ENTERED.contains(&name.as_str()) {
                pending.push((path, level + 1));
            } else if !is_folder && wanted(&path) && !overlay.contains_key(&path) {
                files.insert(path);
            }
        }
    }
    files.extend(
        overlay.iter().filter(|(path, content)| content.is_some() && wanted(path)).map(|(path, _)| path.clone()),
    );
    Ok(files.into_iter().collect())
}

/// Each name in a folder, and whether it is a folder. Links to folders are left out, so a walk cannot loop.
fn entries(root: &Path, folder: &str) -> Result<Vec<(String, bool)>> {
    let listing = match fs::read_dir(root.join(folder)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        listing => listing.cannot(|| format!("list {folder}/"))?,
    };
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry.cannot(|| format!("list {folder}/"))?;
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        if !name.contains('\n') && (!kind.is_symlink() || entry.path().is_file()) {
            entries.push((name, kind.is_dir()));
        }
    }
    Ok(entries)
}

/// The sorted files that belong to the repository: not ignored, not installed, not built, and not under `.forge/`.
pub fn project_files(root: &Path) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).parents(false).ignore(false).git_global(false).require_git(false);
    walk.filter_entry(|entry| {
        // A folder with its own `.git` or `.forge` is another repository.
        let foreign = || GENERATED_MARKS.iter().chain(&[".git", ".forge"]).any(|mark| entry.path().join(mark).exists());
        let is_subfolder = entry.depth() > 0 && entry.file_type().is_some_and(|kind| kind.is_dir());
        !(NEVER_ENTERED.iter().any(|name| entry.file_name() == *name) || is_subfolder && foreign())
    });
    let is_file = |entry: &ignore::DirEntry| {
        entry.file_type().is_some_and(|kind| kind.is_file() || (kind.is_symlink() && entry.path().is_file()))
    };
    let mut files: Vec<String> =
        walk.build().flatten().filter(is_file).filter_map(|entry| paths::from_disk(root, entry.path())).collect();
    files.sort_unstable();
    files
}
