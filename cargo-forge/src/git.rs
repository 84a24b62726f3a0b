//! Every call to `git`. Paths are relative to the folder that git runs in, which is the repository's root for us.

use crate::error::{Context, Error, Result};
use crate::process;
use std::collections::{BTreeMap, HashMap};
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

    /// The first parent of each of the latest commits up to `tips` that changed one of `paths`, newest first.
    pub fn before_changes_to(&self, tips: &[&str], paths: &[&str], most: usize) -> Result<Vec<String>> {
        let most = most.to_string();
        let log =
            self.line(&[&["log", "--format=%P", "--ignore-missing", "-n", &most], tips, &["--"], paths].concat())?;
        Ok(log.split_whitespace().map(str::to_owned).collect())
    }

    /// The latest commits of any branch that changed `path`.
    pub fn commits_that_changed(&self, path: &str, most: usize) -> Result<Vec<String>> {
        let log = self.line(&["log", "--format=%H", "--all", "--full-history", "-n", &most.to_string(), "--", path])?;
        Ok(log.lines().map(str::to_owned).collect())
    }

    pub fn is_executable(&self, commit: &str, path: &str) -> bool {
        self.line(&["ls-tree", commit, "--", path]).is_ok_and(|entry| entry.starts_with("100755"))
    }

    /// For each file below `folders`, how many commits back on the first-parent line of `tip` it was last added, and
    /// that commit.
    pub fn arrivals(&self, tip: &str, folders: &[&str]) -> Result<HashMap<String, (usize, String)>> {
        let options = ["log", "-z", "--format=/%H", "--name-only", "--relative", "--no-renames", "--diff-filter=A"];
        let fields = self.fields(&[&options[..], &["--first-parent", "-m", "--root", tip, "--"], folders].concat())?;
        let (mut arrivals, mut commit) = (HashMap::new(), "");
        for (age, field) in fields.iter().map(|field| field.trim_start_matches('\n')).enumerate() {
            match field.strip_prefix('/') {
                Some(hash) => commit = hash,
                None => drop(arrivals.entry(field.to_owned()).or_insert_with(|| (age, commit.to_owned()))),
            }
        }
        Ok(arrivals)
    }

    /// A file that some commit added, whether or not any still has it.
    pub fn read_from_history(&self, path: &str) -> Option<Vec<u8>> {
        let options =
            ["log", "--all", "HEAD", "--full-history", "--no-renames", "--diff-filter=A", "--format=%H", "-n1"];
        let commit = self.line(&[&options[..], &["--", path]].concat()).ok().filter(|commit| !commit.is_empty())?;
        self.read_one(&commit, path).ok()?
    }

    /// Ignored files, and folders that hold nothing else.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let entries = self.fields(&["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?;
        Ok(entries.iter().map(|entry| entry.trim_end_matches('/').to_owned()).filter(|path| path != ".").collect())
    }

    pub fn tracked_despite_rules(&self) -> Result<Vec<String>> {
        self.fields(&["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])
    }

    pub fn unignored(&self) -> Result<Vec<String>> {
        self.fields(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    }

    /// Those of `paths` that git would ignore, each with the file and line of the rule. They need not exist.
    pub fn ignoring_rules(&self, paths: &[&str]) -> Result<Vec<(String, String)>> {
        // This command takes plain paths, and refuses the option that makes others do so.
        let mut command = self.plain_command();
        command.args(["check-ignore", "-z", "--verbose", "--stdin"]);
        let output =
            process::query(&mut command, paths.iter().flat_map(|path| format!("./{path}\0").into_bytes()).collect())?;
        let text = String::from_utf8_lossy(&output.stdout);
        let fields: Vec<&str> = text.split('\0').collect();
        let rules = fields.chunks_exact(4).filter(|rule| !rule[2].starts_with('!'));
        Ok(rules
            .map(|rule| (rule[3].trim_start_matches("./").to_owned(), format!("{}:{}", rule[0], rule[1])))
            .collect())
    }

    /// The files that have CRLF on disk, and that git stores with LF.
    pub fn with_converted_endings(&self) -> Result<Vec<String>> {
        let autocrlf =
            self.config("core.autocrlf").is_some_and(|value| !["false", "0", "no", "off"].contains(&&*value));
        let converted = |entry: &String| {
            let (state, path) = entry.split_once('\t')?;
            let is_text = (autocrlf || state.contains("attr/text")) && !state.contains("attr/-text");
            (is_text && state.contains("w/crlf") && !state.contains("i/crlf")).then(|| path.to_owned())
        };
        let entries = self.fields(&["ls-files", "-z", "--eol", "--cached", "--others", "--exclude-standard"])?;
        Ok(entries.iter().filter_map(converted).collect())
    }

    /// Each of `files` that has a filter, and its name.
    pub fn filters(&self, files: &[String]) -> Result<Vec<(String, String)>> {
        let files = files.iter().flat_map(|file| file.bytes().chain([0])).collect();
        let output = self.run_with_input(&["check-attr", "-z", "--stdin", "filter"], files)?;
        let text = String::from_utf8_lossy(&output);
        let fields: Vec<&str> = text.split('\0').collect();
        let set = fields.chunks_exact(3).filter(|answer| !["unspecified", "unset"].contains(&answer[2]));
        Ok(set.map(|answer| (answer[0].to_owned(), answer[2].to_owned())).collect())
    }

    pub fn submodules(&self) -> Result<Vec<String>> {
        let folder = |entry: &String| Some(entry.strip_prefix("160000")?.split_once('\t')?.1.to_owned());
        Ok(self.fields(&["ls-files", "-z", "--stage"])?.iter().filter_map(folder).collect())
    }

    pub fn outside_sparse_checkout(&self) -> Result<Vec<String>> {
        match self.config("core.sparseCheckout").as_deref() {
            Some("true") => self.unwatched(),
            _ => Ok(Vec::new()),
        }
    }

    pub fn unmerged(&self) -> Result<Vec<String>> {
        self.fields(&["diff", "-z", "--name-only", "--relative", "--diff-filter=U"])
    }

    pub fn tracked(&self) -> Result<Vec<String>> {
        self.fields(&["ls-files", "-z"])
    }

    pub fn tracked_with_submodules(&self) -> Result<Vec<String>> {
        self.fields(&["ls-files", "-z", "--recurse-submodules"])
    }

    /// The tracked files in which the work tree differs from `commit`.
    pub fn changed_since(&self, commit: &str) -> Result<Vec<String>> {
        self.fields(&["diff", "-z", "--name-only", "--no-renames", "--relative", "--ignore-submodules", commit, "--"])
    }

    pub fn untracked(&self) -> Result<Vec<String>> {
        self.fields(&["ls-files", "-z", "--others", "--exclude-standard"])
    }

    /// Files that git was told not to look at, so that `git diff` would miss a change to them.
    pub fn unwatched(&self) -> Result<Vec<String>> {
        let flagged = |entry: &String| entry.strip_prefix(['h', 's', 'S']).map(|path| path[1..].to_owned());
        Ok(self.fields(&["ls-files", "-z", "-v"])?.iter().filter_map(flagged).collect())
    }

    /// What the index holds for each file where the work tree may hold something else.
    pub fn index_overlay(&self) -> Result<BTreeMap<String, Option<Vec<u8>>>> {
        let mut paths = self.fields(&["diff-files", "-z", "--name-only", "--relative"])?;
        paths.extend(self.unwatched()?);
        let staged = self.read("", &paths)?;
        Ok(paths.into_iter().zip(staged).chain(self.untracked()?.into_iter().map(|path| (path, None))).collect())
    }

    /// Every path below `folder` that a commit reachable from `tips` added.
    pub fn ever_added(&self, tips: &[&str], folder: &str) -> Result<Vec<String>> {
        let options = ["log", "-z", "--format=", "--name-only", "--relative", "--no-renames", "--diff-filter=A"];
        self.fields(&[&options[..], &["--full-history", "--root", "--ignore-missing"], tips, &["--", folder]].concat())
    }

    /// Makes the folder `copy`, which has this work tree's files, a clone that borrows this repository's objects.
    pub fn share_history_with(&self, copy: &Path) -> Result<()> {
        let clone =
            tempfile::tempdir_in(copy.parent().unwrap_or(copy)).cannot(|| "create a folder for a clone".into())?;
        self.run(&["clone", "--quiet", "--shared", "--no-checkout", ".", &clone.path().to_string_lossy()])?;
        let moved = Self { dir: clone.path().to_owned() };
        // Nothing can be pushed back from it.
        moved.run(&["remote", "remove", "origin"])?;
        if moved.commit_of("HEAD").is_some() {
            // A git hook's variable would make this rewrite the user's index.
            process::query(moved.command(&["read-tree", "HEAD"]).env_remove("GIT_INDEX_FILE"), Vec::new())?;
        }
        std::fs::rename(clone.path().join(".git"), copy.join(".git")).cannot(|| "give a copy git's history".into())
    }

    /// The stashes, and the branches that HEAD does not contain.
    pub fn commits_set_aside(&self) -> Result<Vec<String>> {
        let stashes = self.line(&["stash", "list", "--format=%H"])?;
        let branches = self.line(&["for-each-ref", "--no-merged=HEAD", "--format=%(objectname)", "refs/heads"])?;
        Ok(stashes.lines().chain(branches.lines()).map(str::to_owned).collect())
    }
}

/// The three-way merge of `[ours, base, theirs]`, unless they conflict. It needs no repository.
pub fn merge_files(versions: [PathBuf; 3]) -> Option<Vec<u8>> {
    let output = process::query(Command::new("git").args(["merge-file", "-p", "-q", "--"]).args(versions), Vec::new());
    output.ok().filter(|output| output.status.success()).map(|output| output.stdout)
}
