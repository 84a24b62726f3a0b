//! The shims in `.forge/ruby/`, and the one line of a project that loads them.

use crate::error::Result;
use crate::files::Edit;
use crate::seal::{Part, adapter_part};
use crate::tree::Tree;
use crate::{bundle, paths};

pub const DIR: &str = ".forge/ruby";

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

fn shipped() -> Vec<(String, String)> {
    bundle::folder("adapters/ruby/guards")
}

/// How a file in the folder `from` requires the shim called `name`.
pub fn feature(from: &str, name: &str) -> String {
    paths::relative(from, &paths::join(DIR, name))
}

pub fn part(tree: &Tree) -> Result<Part> {
    adapter_part(tree, crate::seal::digest_file, DIR, "*.rb", &shipped())
}

/// Writes the shims, but for those that differ only in layout.
pub fn write(tree: &Tree) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (name, text) in shipped() {
        let path = paths::join(DIR, &name);
        if tree.text(&path).ok().flatten().is_none_or(|present| !crate::seal::is_same_code(&path, &present, &text)) {
            edits.push(Edit::write(path, text));
        }
    }
    edits
}

/// `file` with `line` as the only one that loads a shim, in its own encoding and line endings. In Ruby, the line goes
/// below the comments at the top, where magic comments have to stay.
pub fn add_line(tree: &Tree, file: &str, line: &str) -> Result<Edit> {
    let bytes = tree.bytes(file)?.unwrap_or_default();
    let (mark, lines) = other_lines(&bytes);
    let is_ruby = paths::file_name(file) != ".rspec";
    let is_comment_or_blank = |line: &[u8]| line.trim_ascii().first().is_none_or(|first| *first == b'#');
    let heading = lines.iter().take_while(|line| is_ruby && line.ends_with(b"\n") && is_comment_or_blank(line)).count();
    let ending = if bytes.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    let (above, below) = (lines[..heading].concat(), lines[heading..].concat());
    Ok(Edit::write(file, [mark, &above, line.as_bytes(), ending.as_bytes(), &below].concat()))
}

/// `file` without the lines that load a shim. It goes if they were all it had.
pub fn remove_line(tree: &Tree, file: &str) -> Result<Option<Edit>> {
    let Some(bytes) = tree.bytes(file)? else { return Ok(None) };
    let (mark, lines) = other_lines(&bytes);
    let kept = [mark, &lines.concat()].concat();
    Ok((kept.len() < bytes.len()).then(|| if lines.is_empty() { Edit::remove(file) } else { Edit::write(file, kept) }))
}

/// The byte order mark, if any, and the lines that load no shim.
fn other_lines(bytes: &[u8]) -> (&[u8], Vec<&[u8]>) {
    let (mark, text) = bytes.split_at(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    let loads_shim = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        line.contains(DIR) && line.split_whitespace().count() <= 2
    };
    (mark, text.split_inclusive(|byte| *byte == b'\n').filter(|line| !loads_shim(line)).collect())
}
