//! The differences between two snapshots, as text.

use crate::audit::ChangedFile;
use crate::copy::{Blobs, Difference, Kind};
use crate::error::Result;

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
