//! What git says of the files on disk and in the index.

use super::Git;
use crate::error::Result;
use crate::process;
use std::collections::BTreeMap;

impl Git {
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
}
