//! Compares the recorded parts of locks with the files. It objects only where `cargo forge check` would.

use crate::repository::{join, File, Locks, Repository};
use crate::{bindings, manifest, report};
use forge_lock::rust::{Binding, Source, FILE_KEY, REVISION};
use forge_lock::store::{Part, PartKind, Reach, Record};

/// One way in which the files differ from a lock.
#[derive(Clone, PartialEq)]
pub struct Breach {
    /// Completes "locked test `name` …".
    pub summary: String,
    /// The place, and the lines that differ.
    pub detail: String,
    pub is_gone: bool,
}

impl Breach {
    pub fn new(summary: String) -> Self {
        Self { summary, detail: String::new(), is_gone: false }
    }
}

/// Whether every Rust file of the locks is as it was.
pub fn is_untouched(repository: &mut Repository, record: &Record) -> bool {
    let mut code = record.parts.iter().filter(|part| part.file.ends_with(".rs"));
    code.all(|part| repository.file(&part.file).is_some_and(|file| is_as_locked(record, &part.file, &file)))
}

fn is_as_locked(record: &Record, path: &str, file: &File) -> bool {
    record.sources.iter().any(|(source, digest)| source == path && *digest == file.digest.short())
}

/// The first breach of each lock that has one, by the lock's name.
pub fn breaches(repository: &mut Repository, locks: &Locks) -> Vec<(String, Breach)> {
    let Locks { record, approvals, .. } = locks;
    // Digests of another revision can be compared only by the binary, which recomputes them from the locked text.
    if record.revision != REVISION {
        return Vec::new();
    }
    // So can a part that two branches have changed.
    let is_merged = |part: &Part| approvals.lineage(part).is_some_and(|lineage| lineage.heads.len() > 1);
    let verdicts: Vec<Option<Breach>> =
        record.parts.iter().map(|part| check_part(repository, record, part).filter(|_| !is_merged(part))).collect();
    let manifest = manifest::Manifest::read(repository, &record.project);
    let ambient = new_ambient_code(repository, locks);
    let mut found = Vec::new();
    for lock in &record.locks {
        let counts =
            |part: &usize| verdicts[*part].is_some() && !approvals.allow_loss(record, lock, &record.parts[*part]);
        let broken = || lock.parts.iter().chain(&record.common).copied().filter(counts);
        let first = broken().find(|part| record.parts[*part].kind == PartKind::Test).or_else(|| broken().next());
        let breach = first.and_then(|part| verdicts[part].clone()).or_else(|| ambient.clone());
        if let Some(breach) = breach.or_else(|| manifest.unplugs(record, lock).map(Breach::new)) {
            found.push((lock.name.clone(), breach));
        }
    }
    found
}

/// An item that runs unasked, added to a sealed file of an integration test.
fn new_ambient_code(repository: &mut Repository, Locks { record, approvals, .. }: &Locks) -> Option<Breach> {
    let tests = join(&record.project, "tests/");
    let mut paths: Vec<&str> = Vec::new();
    for part in record.parts.iter().filter(|part| matches!(part.kind, PartKind::Test | PartKind::Support)) {
        if part.file.starts_with(&tests) && !part.name.is_empty() && !paths.contains(&part.file.as_str()) {
            paths.push(&part.file);
        }
    }
    paths.into_iter().filter(|_| record.file.starts_with(&tests)).find_map(|path| {
        let file = repository.file(path).filter(|file| !is_as_locked(record, path, file))?;
        let is_known = |key: &str| {
            let approved = approvals.mentions((PartKind::Ambient, path, key));
            record.parts.iter().any(|part| part.file == path && part.name == key)
                || approved.last().is_some_and(|(_, is_added, _, reach)| *is_added && *reach != Reach::Listed)
        };
        let mut items = file.source().ok()?.items.iter();
        let item = items.find(|item| item.is_ambient() && !item.key.contains(" of ") && !is_known(&item.key))?;
        Some(Breach::new(format!("would run beside `{}` in {path}, which is new and runs unasked", item.key)))
    })
}

fn check_data(repository: &mut Repository, Part { file: path, name, digest, .. }: &Part) -> Option<Breach> {
    let as_json = |file: &File| forge_lock::json_digest(&String::from_utf8_lossy(&file.bytes)).short();
    let summary = match repository.file(path) {
        Some(file) if name == forge_lock::store::BY_CONTENT && as_json(&file) == *digest => return None,
        Some(file) if file.digest.short() == *digest => return None,
        Some(file) if forge_lock::digest_before_checkout(&file.bytes).is_some_and(|lf| lf.short() == *digest) => {
            return None
        }
        Some(_) => format!("reads {path}, which was changed"),
        None => format!("needs {path}, which no longer exists"),
    };
    // Only the binary can tell whether a submodule or a filtered file is really checked out.
    let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let is_submodule = |dir: &str| {
        repository
            .git(&["ls-files", "-s", "--", dir])
            .is_some_and(|entry| entry.starts_with(b"160000") && entry.ends_with(format!("\t{dir}\n").as_bytes()))
    };
    let filter = repository.git(&["check-attr", "filter", "--", path]);
    (filter.is_none_or(|filter| filter.ends_with(b": unspecified\n")) && !folders.any(is_submodule))
        .then(|| Breach::new(summary))
}

fn check_part(repository: &mut Repository, record: &Record, part: &Part) -> Option<Breach> {
    let Part { kind, file: path, name, digest, hint, .. } = part;
    if *kind == PartKind::Data {
        return check_data(repository, part);
    }
    if !path.ends_with(".rs") {
        return None;
    }
    let gone = |summary| Some(Breach { is_gone: *kind == PartKind::Test, ..Breach::new(summary) });
    let Some(file) = repository.file(path) else {
        return gone(match kind {
            PartKind::Test => format!("is gone: {path} no longer exists"),
            _ => format!("needs {path}, which no longer exists"),
        });
    };
    if is_as_locked(record, path, &file) {
        return None;
    }
    let source = match file.source() {
        Ok(source) => source,
        Err(error) => return Some(Breach::new(format!("needs {path}, which does not parse at line {}", error.line))),
    };
    if *kind == PartKind::Binding {
        return bindings::shadow(hint, source, path, &Binding::parse(name)?);
    }
    // These name no item. They state a fact, which only the binary can work out again.
    if name.is_empty() || name.starts_with("attribute ") || name.contains(" #") {
        return None;
    }
    let Some(&first) = source.named(name).first() else {
        return gone(match kind {
            PartKind::Test => format!("is gone from {path}"),
            _ => format!("needs `{name}`, which is gone from {path}"),
        });
    };
    let has_locked_text = |source: &&Source| source.digest(name).is_some_and(|found| found.short() == *digest);
    if has_locked_text(&source) {
        return None;
    }
    let committed = repository.committed(path);
    let before = committed.as_ref().and_then(|file| file.source().ok()).filter(has_locked_text);
    let summary = match kind {
        PartKind::Test => report::what_happened(before, source, name).to_owned(),
        _ if name == FILE_KEY => format!("is built under the attributes of {path}, which were changed"),
        _ => format!("depends on `{name}` in {path}, which was changed"),
    };
    let line = source.line_of(source.bytes(&source.items[first].tokens).start);
    let [old, new] = before.map_or_else(Default::default, |before| [before, source].map(|text| text_of(text, name)));
    Some(Breach { detail: report::difference(path, line, &old, &new), ..Breach::new(summary) })
}

/// The source that a digest covers.
fn text_of(source: &Source, key: &str) -> String {
    let mut text = String::new();
    for item in source.named(key).iter().map(|index| &source.items[*index]) {
        let mut tokens = item.tokens.clone();
        if let (Some(body), true) = (&item.body, key.starts_with("mod ")) {
            // The closing bracket of an inner attribute, or the module's opening brace.
            tokens.end = body.start;
            while source.at(tokens.end) == "#" && source.at(tokens.end + 1) == "!" {
                tokens.end = source.after(tokens.end + 2);
            }
        }
        let bytes = source.bytes(&tokens);
        let indented = source.text[..bytes.start].trim_end_matches([' ', '\t']).len();
        text.extend([&source.text[indented..bytes.end], "\n"]);
    }
    text
}
