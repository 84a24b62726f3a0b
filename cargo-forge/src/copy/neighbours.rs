//! Folders beside the repository that its manifests name, such as a path dependency on `../shared`.

use super::{Blobs, Snapshot};
use crate::error::Result;
use crate::{paths, platform};
use regex::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

const MANIFESTS: [&str; 8] =
    ["Cargo.toml", "go.mod", "go.work", "package.json", "tsconfig.json", "Gemfile", "pyproject.toml", "pytest.ini"];

pub(super) struct Neighbours {
    origin: PathBuf,
    /// How many folders above the repository each one lies in, and its name there.
    named: BTreeSet<(usize, String)>,
}

impl Neighbours {
    pub fn of(origin: &Path, checkpoint: &Snapshot, blobs: &Blobs) -> Result<Self> {
        static UPWARD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\.\./[^\s"',;)]+"#).expect("a literal"));
        let mut named = BTreeSet::new();
        for manifest in checkpoint.0.keys().filter(|path| MANIFESTS.contains(&paths::file_name(path))) {
            for mention in UPWARD.find_iter(&checkpoint.text(manifest, blobs)?) {
                let path = paths::join(paths::parent(manifest), mention.as_str());
                let levels = path.split('/').take_while(|step| *step == "..").count();
                let name = path.split('/').nth(levels).filter(|_| levels > 0 && origin.join(&path).exists());
                named.extend(name.map(|name| (levels, name.to_owned())));
            }
        }
        Ok(Self { origin: origin.to_owned(), named })
    }

    /// Makes the root of a copy below `top`, with the origin's name and a link to each neighbour, and returns it.
    pub fn lay_out(&self, top: &Path) -> io::Result<PathBuf> {
        let depth = self.named.last().map_or(1, |(levels, _)| *levels);
        let steps: Vec<_> = self.origin.ancestors().take(depth).map(Path::file_name).collect();
        let root = steps.iter().rev().fold(top.to_owned(), |root, step| root.join(step.unwrap_or("root".as_ref())));
        fs::create_dir_all(&root)?;
        for (levels, name) in &self.named {
            let beside = |root: &Path| Some(root.ancestors().nth(*levels)?.join(name));
            if let Some((from, to)) = beside(&self.origin).zip(beside(&root)).filter(|(_, to)| !to.exists()) {
                platform::symlink(&from, &to)?;
            }
        }
        Ok(root)
    }
}
