use super::{Checkout, Observed};
use crate::error::{Context, Error, Remedy, Result};
use crate::git::Git;
use crate::paths;
use foldhash::{HashMap, HashMapExt, HashSet};
use globset::{GlobBuilder, GlobMatcher};
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// The largest file that is read at all.
const FILE_LIMIT: u64 = 1 << 30;

const NEVER_ENTERED: [&str; 6] = [".git", ".hg", ".forge", ".DS_Store", "node_modules", "__pycache__"];
/// Starts a glob that also leads through links to folders.
pub(super) const THROUGH_LINKS: &str = "->";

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
    meta.is_file().then(|| read_file(&full, meta.len() as usize).cannot(|| format!("read {path}"))).transpose()
}

/// As `fs::read`, with two system calls fewer for a file that still has the `size` that it was seen to have.
fn read_file(path: &Path, size: usize) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (fs::File::open(path)?, vec![0; size + 1]);
    let read = file.read(&mut bytes)?;
    bytes.truncate(read);
    if read != size {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// The names in one folder, in lower case, since a file system may ignore case.
pub(super) struct Names(foldhash::HashSet<String>);

impl Names {
    /// `None` where the folder cannot be listed, or has a name whose other spellings are not known here.
    pub fn of(root: &Path, dir: &str) -> Option<Self> {
        let lower = |entry: io::Result<fs::DirEntry>| {
            Some(entry.ok()?.file_name().to_str().filter(|name| name.is_ascii())?.to_ascii_lowercase())
        };
        match fs::read_dir(root.join(dir)) {
            Ok(entries) => entries.map(lower).collect::<Option<_>>().map(Self),
            Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                .then(|| Self(foldhash::HashSet::default())),
        }
    }

    pub fn surely_lack(&self, name: &str) -> bool {
        // Windows has aliases with `~`, and drops a final dot.
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        is_plain && !name.is_empty() && !name.ends_with('.') && !self.0.contains(&name.to_ascii_lowercase())
    }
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

pub(super) fn list<T>(
    checkout: &Checkout,
    dir: &str,
    glob: &str,
    overlay: &BTreeMap<String, Option<T>>,
) -> Result<Vec<String>> {
    let (root, follows_links) = (&checkout.root, glob.starts_with(THROUGH_LINKS));
    let glob = glob.strip_prefix(THROUGH_LINKS).unwrap_or(glob);
    // A runner's glob for one kind of file goes into any folder among the tests.
    let is_left_out = |path: &str| {
        let closed = if !glob.ends_with('*') && crate::roles::in_test_folder(paths::parent(path)) { 4 } else { 6 };
        NEVER_ENTERED[..closed].contains(&paths::file_name(path))
    };
    // Compiling a glob costs more than listing a small folder, and most are `*suffix` or `**/*suffix`.
    let suffix = glob.strip_prefix("**/").unwrap_or(glob).strip_prefix('*');
    let suffix = suffix.filter(|suffix| !suffix.contains(['*', '?', '[', '{', '/', '\\']));
    let matcher = if suffix.is_some() { None } else { Some(compile_glob(glob)?) };
    let depth = if glob.contains("**") { usize::MAX } else { glob.matches('/').count() };
    let wanted = |path: &str| {
        paths::below(dir, path).is_some_and(|rest| {
            rest.matches('/').count() <= depth
                && !paths::ancestors(path).take_while(|it| it.len() > dir.len()).any(is_left_out)
                && suffix.is_none_or(|suffix| rest.ends_with(suffix))
                && matcher.as_ref().is_none_or(|matcher| matcher.is_match(rest))
        })
    };
    let mut files = Vec::new();
    let mut pending = vec![(dir.to_owned(), 0)];
    while let Some((folder, level)) = pending.pop() {
        let entries = entries(root, &folder, follows_links)?;
        if level > 0
            && entries.iter().any(|(name, _)| GENERATED_MARKS.contains(&name.as_str()))
            && checkout.is_generated(&folder)
        {
            continue;
        }
        for (name, is_folder) in entries {
            let path = paths::join(&folder, &name);
            if is_folder && level < depth && !is_left_out(&path) && path != crate::repo::LOCAL_DIR {
                pending.push((path, level + 1));
            } else if !is_folder && wanted(&path) && !overlay.contains_key(&path) {
                files.push(path);
            }
        }
    }
    files.extend(
        overlay.iter().filter(|(path, content)| content.is_some() && wanted(path)).map(|(path, _)| path.clone()),
    );
    files.sort_unstable();
    Ok(files)
}

/// Each name in a folder, and whether it is a folder. A link to a folder counts only on request, if it stays in
/// the repository and leads to no folder on the way here, so a walk cannot loop.
fn entries(root: &Path, folder: &str, follows_links: bool) -> Result<Vec<(String, bool)>> {
    let listing = match fs::read_dir(root.join(folder)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(Vec::new()),
        listing => listing.cannot(|| format!("list {folder}/"))?,
    };
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry.cannot(|| format!("list {folder}/"))?;
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        let leads_on = |target: std::path::PathBuf| {
            let is_on_the_way = |dir| root.join(dir).canonicalize().is_ok_and(|real| real.starts_with(&target));
            target.is_dir() && target.starts_with(root) && !paths::ancestors(folder).any(is_on_the_way)
        };
        let is_linked_folder = follows_links && kind.is_symlink() && entry.path().canonicalize().is_ok_and(leads_on);
        if !name.contains('\n') && (!kind.is_symlink() || is_linked_folder || entry.path().is_file()) {
            entries.push((name, kind.is_dir() || is_linked_folder));
        }
    }
    Ok(entries)
}

/// The sorted files that belong to the repository: not ignored, not installed, not built, and not under `.forge/`.
pub fn project_files(root: &Path) -> Vec<String> {
    // Git lists nothing of a copy that lies in an ignored folder of some other repository.
    let listed = Git::at(root).and_then(|git| git.unignored().ok()).filter(|files| !files.is_empty());
    let mut files = listed.unwrap_or_else(|| unignored_entries(root).into_iter().collect());
    // A folder with its own `.git` or `.forge` is another repository.
    let checkout = Checkout::at(root);
    let is_foreign = |dir: &str| {
        NEVER_ENTERED.contains(&paths::file_name(dir))
            || checkout.is_generated(dir)
            || [".git", ".forge"].iter().any(|mark| root.join(dir).join(mark).exists())
    };
    let mut folders: HashMap<String, Option<HashSet<String>>> = HashMap::new();
    let mut foreign: HashMap<String, bool> = HashMap::new();
    files.retain(|file| {
        let (dir, name) = (paths::parent(file), paths::file_name(file));
        let present = folders.entry(dir.to_owned()).or_insert_with(|| {
            let mut around = paths::ancestors(dir).filter(|dir| !dir.is_empty());
            let is_ours = !around.any(|dir| *foreign.entry(dir.to_owned()).or_insert_with(|| is_foreign(dir)));
            let entries = is_ours.then(|| entries(root, dir, false).unwrap_or_default())?;
            Some(entries.into_iter().filter(|(_, is_folder)| !is_folder).map(|(name, _)| name).collect())
        });
        !NEVER_ENTERED.contains(&name) && present.as_ref().is_some_and(|names| names.contains(name))
    });
    files.sort_unstable();
    files.dedup();
    files
}

/// Outside a repository there is no git to ask, so this reads the `.gitignore` files.
fn unignored_entries(root: &Path) -> HashSet<String> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).parents(false).ignore(false).git_global(false).require_git(false);
    let top = root.to_owned();
    walk.filter_entry(move |entry| {
        let is_among_tests =
            || paths::from_disk(&top, entry.path()).is_some_and(|it| crate::roles::in_test_folder(&it));
        let is_generated = || GENERATED_MARKS.iter().any(|mark| entry.path().join(mark).exists()) && !is_among_tests();
        let is_subfolder = entry.depth() > 0 && entry.file_type().is_some_and(|kind| kind.is_dir());
        !(NEVER_ENTERED.iter().any(|name| entry.file_name() == *name) || is_subfolder && is_generated())
    });
    walk.build().flatten().filter_map(|entry| paths::from_disk(root, entry.path())).collect()
}

/// The outermost files and folders that `.gitignore` files exclude, or that are installed or built.
pub(super) fn excluded_by_ignore_files(root: &Path) -> Vec<String> {
    let kept = unignored_entries(root);
    let folders = kept.iter().filter(|path| root.join(path).is_dir());
    let children = |dir: &String| {
        let names = entries(root, dir, false).unwrap_or_default().into_iter();
        names.map(|(name, _)| paths::join(dir, &name)).collect::<Vec<_>>()
    };
    folders.flat_map(children).filter(|path| !kept.contains(path)).collect()
}
