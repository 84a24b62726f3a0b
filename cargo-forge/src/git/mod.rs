//! Every call to `git`. Paths are relative to the folder that git runs in, which is the repository's root for us.

mod history;
mod work_tree;

pub use history::Arrivals;

use crate::error::{Context, Error, Result};
use crate::process;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Debug, Clone)]
pub struct Git {
    dir: PathBuf,
}

/// The merge base that a change is measured from, and the commit whose policy judges it.
#[derive(Debug, Clone)]
pub struct Base {
    pub name: String,
    pub tip: String,
    pub fork_point: String,
}

impl Git {
    /// The work tree that holds `dir`, found without starting git.
    pub fn top_level(dir: &Path) -> Option<&Path> {
        dir.ancestors().find(|dir| dir.join(".git").exists())
    }

    pub fn at(dir: &Path) -> Option<Self> {
        Self::top_level(dir).map(|_| Self { dir: dir.to_owned() })
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.plain_command();
        command.arg("--literal-pathspecs").args(args);
        command
    }

    fn plain_command(&self) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.dir).env("GIT_OPTIONAL_LOCKS", "0").env("LC_ALL", "C");
        // Inside a git hook these are set for the hook's own folder, which need not be ours.
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
        // A replace ref could make the base commit say anything.
        command.args(["--no-replace-objects", "-c", "core.fsmonitor=false"]);
        command
    }

    fn run_with_input(&self, args: &[&str], input: Vec<u8>) -> Result<Vec<u8>> {
        let output = process::query(&mut self.command(args), input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::new(format!("`git {}` failed: {}", args[0], said.trim()))
            .remedy("check that `git status` works in this folder"))
    }

    fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.run_with_input(args, Vec::new())
    }

    fn line(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args)?).trim_end().to_owned())
    }

    /// The output of a command that was given `-z`.
    fn fields(&self, args: &[&str]) -> Result<Vec<String>> {
        let output = self.run(args)?;
        let fields = output.split(|byte| *byte == 0).filter(|field| !field.is_empty());
        Ok(fields.map(|field| String::from_utf8_lossy(field).into_owned()).collect())
    }

    pub fn commit_of(&self, name: &str) -> Option<String> {
        self.line(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).ok()
    }

    /// Fails, with git's own reason, if git is missing or refuses the repository.
    pub fn require_access(&self) -> Result<()> {
        self.run(&["rev-parse", "--git-dir"]).map(drop)
    }

    /// The commit that is being merged into HEAD.
    pub fn merge_head(&self) -> Option<String> {
        // Every check asks, so git is started only where the usual place for it cannot rule it out.
        let git_dir = Self::top_level(&self.dir)?.join(".git");
        (git_dir.is_file() || git_dir.join("MERGE_HEAD").exists()).then(|| self.commit_of("MERGE_HEAD"))?
    }

    pub fn merge_base(&self, commits: &[&str]) -> Result<String> {
        self.line(&[&["merge-base"], commits].concat())
    }

    pub fn is_shallow(&self) -> bool {
        self.line(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "true")
    }

    pub fn config(&self, key: &str) -> Option<String> {
        self.line(&["config", "--path", "--get", key]).ok()
    }

    pub fn hooks_dir(&self) -> Result<PathBuf> {
        Ok(self.dir.join(self.line(&["rev-parse", "--git-path", "hooks"])?))
    }

    pub fn base(&self, name: &str) -> Result<Base> {
        let shallow = || {
            self.is_shallow().then_some(
                "this clone is shallow: run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`",
            )
        };
        let Some(tip) = self.commit_of(name) else {
            self.require_access()?;
            return Err(Error::new(format!("`{name}` is not a commit in this repository"))
                .remedy(shallow().unwrap_or("name a branch, tag or commit, and `git fetch` it if it is remote")));
        };
        let merging = self.merge_head();
        let fork_point = self.merge_base(&[&tip, "HEAD", merging.as_deref().unwrap_or("HEAD")]).map_err(|_| {
            Error::new(format!("`{name}` and HEAD have no common ancestor here"))
                .remedy(shallow().unwrap_or("name the branch that this one started from"))
        })?;
        Ok(Base { name: name.to_owned(), tip, fork_point })
    }

    /// The files of `commit` below any of `folders`.
    pub fn files(&self, commit: &str, folders: &[&str]) -> Result<Vec<String>> {
        self.fields(&[&["ls-tree", "-r", "-z", "--name-only", commit, "--"], folders].concat())
    }

    /// The content of each path in `commit`; an empty `commit` means the index.
    pub fn read(&self, commit: &str, paths: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let request: String = paths.iter().map(|path| format!("{commit}:./{}\n", path.replace('\n', "?"))).collect();
        let output = self.run_with_input(&["cat-file", "--batch"], request.into_bytes())?;
        let mut rest = output.as_slice();
        let mut next = || {
            let (header, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')? + 1);
            rest = after;
            let mut words = std::str::from_utf8(header).ok()?.trim_end().rsplit(' ');
            let (size, kind) = (words.next()?.parse::<usize>().ok()?, words.next()?);
            let content = rest.get(..size)?;
            rest = rest.get(size + 1..)?;
            (kind == "blob").then(|| content.to_vec())
        };
        Ok(paths.iter().map(|_| next()).collect())
    }

    pub fn read_one(&self, commit: &str, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.read(commit, &[path.to_owned()])?.pop().flatten())
    }

    /// A file of `commit`, after the filters and the line endings of this checkout.
    pub fn as_checked_out(&self, commit: &str, path: &str) -> Result<Vec<u8>> {
        let from_top = Self::top_level(&self.dir).and_then(|top| crate::paths::from_disk(top, &self.dir.join(path)));
        self.run(&["cat-file", "--filters", &format!("{commit}:{}", from_top.as_deref().unwrap_or(path))])
    }

    /// The mode of each file of `commit`.
    pub fn modes(&self, commit: &str) -> Result<HashMap<String, String>> {
        let mode = |entry: &String| Some((entry.split_once('\t')?.1.to_owned(), entry.get(..6)?.to_owned()));
        Ok(self.fields(&["ls-tree", "-r", "-z", commit])?.iter().filter_map(mode).collect())
    }

    pub fn is_executable(&self, commit: &str, path: &str) -> bool {
        self.line(&["ls-tree", commit, "--", path]).is_ok_and(|entry| entry.starts_with("100755"))
    }

    /// Makes the folder `copy`, which has this work tree's files, a clone that borrows this repository's objects.
    /// It gets one more commit, which removes the folders `left_out`, if there are any.
    pub fn share_history_with(&self, copy: &Path, left_out: &[&str]) -> Result<()> {
        let clone =
            tempfile::tempdir_in(copy.parent().unwrap_or(copy)).cannot(|| "create a folder for a clone".into())?;
        self.run(&["clone", "--quiet", "--shared", "--no-checkout", ".", &clone.path().to_string_lossy()])?;
        let moved = Self { dir: clone.path().to_owned() };
        // Nothing can be pushed back from it.
        moved.run(&["remote", "remove", "origin"])?;
        if moved.commit_of("HEAD").is_some() {
            // A git hook's variable would make this rewrite the user's index.
            let run = |args: &[&str]| process::query(moved.command(args).env_remove("GIT_INDEX_FILE"), Vec::new());
            let line =
                |args: &[&str]| run(args).map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
            run(&["read-tree", "HEAD"])?;
            if !left_out.is_empty() {
                run(&[&["rm", "-rq", "--cached", "--ignore-unmatch", "--"], left_out].concat())?;
                let author = ["-c", "user.name=cargo forge", "-c", "user.email="];
                let commit =
                    ["commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Without locks", &line(&["write-tree"])?];
                run(&["update-ref", "HEAD", &line(&[&author[..], &commit].concat())?])?;
            }
        }
        std::fs::rename(clone.path().join(".git"), copy.join(".git")).cannot(|| "give a copy git's history".into())
    }
}

/// The three-way merge of `[ours, base, theirs]`, unless they conflict. It needs no repository.
pub fn merge_files(versions: [PathBuf; 3]) -> Option<Vec<u8>> {
    let output = process::query(Command::new("git").args(["merge-file", "-p", "-q", "--"]).args(versions), Vec::new());
    output.ok().filter(|output| output.status.success()).map(|output| output.stdout)
}
