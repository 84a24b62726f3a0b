//! A tree of files at one moment, kept outside git and outside every lane's reach.

use crate::audit::ChangedFile;
use crate::error::{Context, Error, Result};
use crate::files::{self, Edit};
use crate::platform;
use forge_lock::Digest;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The digest of the content, or of a link's target.
    pub blob: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    File,
    Executable,
    Link,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub path: String,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

/// Contents, by digest.
#[derive(Debug, Clone)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    pub fn put(&self, content: &[u8], kind: Kind) -> Result<Entry> {
        let blob = Digest::of(content).to_string();
        if !self.0.join(&blob).exists() {
            files::write(&self.0.join(&blob), content)?;
        }
        Ok(Entry { blob, kind })
    }

    pub fn get(&self, entry: &Entry) -> Result<Vec<u8>> {
        let content =
            fs::read(self.0.join(&entry.blob)).ok().filter(|content| Digest::of(content).to_string() == entry.blob);
        content.ok_or_else(|| {
            Error::new(format!("the run's copy of a file, {}, is damaged", entry.blob)).remedy("start a new run")
        })
    }

    pub fn get_some(&self, entry: Option<&Entry>) -> Result<Option<Vec<u8>>> {
        entry.map(|entry| self.get(entry)).transpose()
    }

    /// What is at `path` now. A folder, or anything else that is no file or link, counts as nothing.
    pub fn take(&self, path: &Path) -> Result<Option<Entry>> {
        let read = || format!("read {}", path.display());
        match fs::symlink_metadata(path) {
            Ok(meta) if meta.is_symlink() => {
                self.put(fs::read_link(path).cannot(read)?.as_os_str().as_encoded_bytes(), Kind::Link).map(Some)
            }
            Ok(meta) if meta.is_file() => self
                .put(
                    &fs::read(path).cannot(read)?,
                    if platform::is_executable(path) { Kind::Executable } else { Kind::File },
                )
                .map(Some),
            _ => Ok(None),
        }
    }

    /// Makes `path` below `root` hold `entry`.
    pub fn place(&self, root: &Path, path: &str, entry: Option<&Entry>) -> Result<()> {
        let full = root.join(path);
        let attempt = || format!("write {}", full.display());
        if full.is_symlink() || entry.is_some_and(|entry| entry.kind == Kind::Link) {
            let _ = fs::remove_file(&full);
        }
        match entry {
            None => Edit::remove(path).apply(root).map(drop),
            Some(entry) if entry.kind == Kind::Link => {
                Edit::write(path, []).apply(root)?;
                fs::remove_file(&full).cannot(attempt)?;
                platform::symlink(Path::new(&*String::from_utf8_lossy(&self.get(entry)?)), &full).cannot(attempt)
            }
            Some(entry) => {
                Edit::write(path, self.get(entry)?).apply(root)?;
                platform::set_executable(&full, entry.kind == Kind::Executable).cannot(attempt)
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot(pub BTreeMap<String, Entry>);

impl Snapshot {
    pub fn take(root: &Path, paths: BTreeSet<String>, blobs: &Blobs) -> Result<Self> {
        let entries = paths.into_par_iter().map(|path| Ok(blobs.take(&root.join(&path))?.map(|entry| (path, entry))));
        Ok(Self(entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()))
    }

    pub fn set(&mut self, path: &str, entry: Option<Entry>) {
        match entry {
            Some(entry) => self.0.insert(path.to_owned(), entry),
            None => self.0.remove(path),
        };
    }

    pub fn edit(&mut self, edits: &[Edit], blobs: &Blobs) -> Result<()> {
        for edit in edits {
            let kind =
                self.0.get(&edit.path).map(|entry| entry.kind).filter(|kind| *kind != Kind::Link).unwrap_or(Kind::File);
            self.set(&edit.path, edit.content.as_ref().map(|content| blobs.put(content, kind)).transpose()?);
        }
        Ok(())
    }

    pub fn differences(&self, later: &Self) -> Vec<Difference> {
        let paths: BTreeSet<&String> = self.0.keys().chain(later.0.keys()).collect();
        let difference = |path: &String| Difference {
            path: path.clone(),
            before: self.0.get(path).cloned(),
            after: later.0.get(path).cloned(),
        };
        paths.into_iter().filter(|path| self.0.get(*path) != later.0.get(*path)).map(difference).collect()
    }
}

pub fn changed_files(differences: &[Difference], blobs: &Blobs) -> Result<Vec<ChangedFile>> {
    let changed = |difference: &Difference| {
        let (before, after) = (blobs.get_some(difference.before.as_ref())?, blobs.get_some(difference.after.as_ref())?);
        Ok(ChangedFile::new(&difference.path, before.as_deref(), after.as_deref()))
    };
    differences.iter().map(changed).collect()
}

/// One file's part of a patch, as `git apply` reads it.
pub fn file_patch(path: &str, before: Option<&str>, after: Option<&str>) -> String {
    let name = |side: &str, text: Option<&str>| match text {
        None => "/dev/null".to_owned(),
        Some(_) if path.contains(['"', '\\', '\n', '\t']) => format!("{:?}", format!("{side}/{path}")),
        Some(_) => format!("{side}/{path}"),
    };
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(before.unwrap_or(""), after.unwrap_or(""));
    diff.unified_diff().header(&name("a", before), &name("b", after)).to_string()
}

pub fn patch(differences: &[Difference], blobs: &Blobs) -> Result<String> {
    let mut patch = String::new();
    for difference in differences {
        let sides = [blobs.get_some(difference.before.as_ref())?, blobs.get_some(difference.after.as_ref())?];
        let [before, after] = sides.each_ref().map(|side| side.as_deref().map(std::str::from_utf8).transpose());
        let text = before.ok().zip(after.ok()).map(|(before, after)| file_patch(&difference.path, before, after));
        let is_link = difference.after.as_ref().is_some_and(|entry| entry.kind == Kind::Link);
        if is_link || text.as_ref().is_none_or(String::is_empty) {
            patch += &format!(
                "Not shown in full, as it is binary, empty, a link or a change of mode: {:?}\n",
                difference.path
            );
        }
        patch += &text.unwrap_or_default();
    }
    Ok(patch)
}
