//! A tree of files at one moment, kept outside git and outside every lane's reach.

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

    /// Gives each of these files the content that it has after the difference.
    pub fn apply<'a>(&mut self, differences: impl IntoIterator<Item = &'a Difference>) {
        for file in differences {
            self.set(&file.path, file.after.clone());
        }
    }

    /// The text of the file at `path`, or none if it is not there.
    pub fn text(&self, path: &str, blobs: &Blobs) -> Result<String> {
        Ok(String::from_utf8_lossy(&blobs.get_some(self.0.get(path))?.unwrap_or_default()).into_owned())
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
