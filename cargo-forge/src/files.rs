//! Changing files on disk. A write is atomic: a crash or a full disk leaves the old content.

use crate::error::{Context, Error, Remedy, Result};
use crate::{paths, platform};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// A file's new content, or its removal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub path: String,
    pub content: Option<Vec<u8>>,
}

impl Edit {
    pub fn write(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: Some(content.into()) }
    }

    pub fn remove(path: impl Into<String>) -> Self {
        Self { path: path.into(), content: None }
    }

    /// Makes the change below `root`, and says whether there was anything to change.
    pub fn apply(&self, root: &Path) -> Result<bool> {
        let path = root.join(&self.path);
        let existing = path.ancestors().find_map(|path| path.canonicalize().ok());
        let inside = existing.zip(root.canonicalize().ok()).is_some_and(|(real, root)| real.starts_with(root));
        if paths::is_outside(&self.path) || !inside {
            return Err(Error::new(format!("{} leads out of the repository", self.path))
                .remedy("replace the symlink with a real file or folder"));
        }
        if fs::read(&path).ok() == self.content {
            return Ok(false);
        }
        match &self.content {
            Some(content) => write(&path, content)?,
            None => {
                fs::remove_file(&path).cannot(|| format!("remove {}", self.path))?;
                let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != root);
                folders.find(|folder| fs::remove_dir(folder).is_err());
            }
        }
        Ok(true)
    }
}

/// Replaces the file at `path`, or the one that it links to, and keeps its permissions.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let replace = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        platform::use_ordinary_permissions(&mut builder);
        let mut draft = builder.prefix(".forge-draft-").tempfile_in(folder)?;
        draft.write_all(content)?;
        if let Ok(old) = fs::metadata(&path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.persist(&path)?;
        Ok(())
    };
    replace()
        .cannot(|| format!("write {}", path.display()))
        .remedy("check that the folder is writable and the disk has room, then run the command again")
}

pub fn scratch_dir(purpose: &str) -> Result<tempfile::TempDir> {
    let created = tempfile::Builder::new().prefix(&format!("forge-{purpose}-")).tempdir();
    created.cannot(|| "create a temporary folder".into()).remedy("point TMPDIR at a writable folder")
}
