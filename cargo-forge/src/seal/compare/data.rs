//! Compares data files. They may move or be renamed with their test, or gain entries.

use super::pairing::has_its_place;
use super::{Comparison, Locked, Reason, Side, Undo};
use crate::paths;
use crate::seal::{Excerpt, Part, PartKind, among};
use forge_lock::store::BY_CONTENT;
use serde_json::Value;

fn data<'a>(side: &'a Side<'a>) -> Vec<&'a Locked> {
    let mut parts: Vec<&Locked> = side.parts.iter().filter(|part| part.stored.kind == PartKind::Data).collect();
    parts.sort_by_key(|part| (part.stored.name.len(), part.stored.key()));
    parts
}

fn is_whole_file(part: &Locked) -> bool {
    matches!(&*part.stored.name, "" | BY_CONTENT)
}

fn text(part: &Part) -> Option<&str> {
    match &part.excerpt {
        Excerpt::Source { text, range } => text.get(range.clone()),
        Excerpt::File(bytes) => std::str::from_utf8(bytes).ok(),
        Excerpt::Fact(_) => None,
    }
}

/// A snapshot without its key, which holds the test's title.
fn snapshot(part: &Locked) -> Option<&str> {
    let entry = text(part.text.as_ref().filter(|_| !is_whole_file(part))?)?;
    let rest = entry.strip_prefix("exports[").and_then(|it| it.split_once("] ="));
    Some(rest.or_else(|| entry.strip_prefix("# name: ")?.split_once('\n'))?.1.trim())
}

impl Comparison<'_> {
    pub(super) fn compare_data(&mut self) -> Option<()> {
        let (mut after, has_grown) = (data(self.new), !self.added.is_empty());
        let is_retitled = self.followed.reasons.contains(&Reason::Retitled);
        for old in data(self.old) {
            let in_place = |new: &&Locked| new.stored.key() == old.stored.key();
            let moved_along = |new: &&Locked| {
                new.stored.name == old.stored.name
                    && has_its_place(self.old.file, &old.stored.file, self.new.file, &new.stored.file)
            };
            let renamed = |new: &&Locked| match is_whole_file(old) {
                true => new.satisfies(old) && !self.implementation.now.is_file(&old.stored.file),
                false => {
                    (is_retitled || self.old.file != self.new.file)
                        && snapshot(old).is_some_and(|it| snapshot(new) == Some(it))
                }
            };
            let at = after.iter().position(in_place).or_else(|| after.iter().position(moved_along));
            let new = after.remove(at.or_else(|| after.iter().position(renamed))?);
            self.followed.reasons.extend((new.stored.file != old.stored.file).then_some(Reason::Moved));
            if at.is_some() && !new.satisfies(old) {
                self.grown(old.text.as_ref().filter(|_| is_whole_file(old))?, new.text.as_ref()?)?;
            }
        }
        for new in after {
            // A second entry of one key would replace the first.
            let is_a_new_snapshot = snapshot(new).is_some()
                && !new.stored.name.contains(" #")
                && self.old.parts.iter().all(|old| old.stored.name != new.stored.name);
            (new.is_free(self.old) || has_grown && (is_whole_file(new) || is_a_new_snapshot)).then_some(())?;
            self.followed.gained.extend(new.text.clone());
        }
        Some(())
    }

    fn grown(&mut self, old: &Part, new: &Part) -> Option<()> {
        let (before, after, format) = (text(old)?, text(new)?, paths::extension(&new.file));
        let trees = self.trees().1;
        let words = || trees.iter().flat_map(|tree| tree.walk()).map(|node| node.text.to_lowercase());
        let parser = if format == "yml" { "yaml" } else { format };
        let is_parsed = new.name == BY_CONTENT
            || words().any(|word| {
                word.split(['/', '.', '_']).any(|it| it == parser || it == format!("{parser}lib"))
                    && !word.ends_with(&format!(".{format}"))
            });
        let keys = added_keys(&parse(&old.file, before)?, &parse(&new.file, after)?).filter(|_| is_parsed)?;
        // A key that the test's code mentions may be an option that changes its behaviour, and not one more case.
        (!words().any(|word| keys.contains(&word))).then_some(())?;
        self.followed.undo.push(Undo { file: new.file.clone(), range: 0..after.len(), text: before.to_owned() });
        self.followed.reasons.insert(Reason::Keys);
        Some(())
    }
}

fn parse(file: &str, text: &str) -> Option<Value> {
    match paths::extension(file) {
        "json" => serde_json::from_str(text).ok(),
        "toml" => crate::seal::toml::parse_sorted(file, text).ok(),
        "yml" | "yaml" if !text.contains("<%") && !text.contains('!') => {
            crate::seal::yaml::parse(file, text).ok().filter(|documents| documents.len() == 1)?.pop()
        }
        _ => None,
    }
}

/// The new keys in lower case, if `new` is `old` with more entries like those that it has.
fn added_keys(old: &Value, new: &Value) -> Option<Vec<String>> {
    let is_like = |entry: &Value, others: &mut dyn Iterator<Item = &Value>| {
        !entry.is_boolean()
            && !entry.is_null()
            && others.map(std::mem::discriminant).all(|it| it == std::mem::discriminant(entry))
    };
    match (old, new) {
        (Value::Array(old), Value::Array(new)) => {
            let is_a_row = |row: &Value| (row.is_object() || row.is_array()) && is_like(row, &mut old.iter());
            (new.len() > old.len() && new.starts_with(old) && new[old.len()..].iter().all(is_a_row)).then(Vec::new)
        }
        (Value::Object(old), Value::Object(new)) => {
            let (mut keys, mut has_grown) = (Vec::new(), false);
            for (key, before) in old.iter().filter(|(key, before)| new.get(*key) != Some(before)) {
                keys.extend(added_keys(before, new.get(key).filter(|_| among("cases tests", key))?)?);
                has_grown = true;
            }
            for (key, entry) in new.iter().filter(|(key, _)| !old.contains_key(*key)) {
                // Go matches keys in any case.
                let is_new = key != "<<" && old.keys().all(|other| !other.eq_ignore_ascii_case(key));
                (is_new && is_like(entry, &mut old.values())).then(|| keys.push(key.to_lowercase()))?;
            }
            (has_grown || !keys.is_empty()).then_some(keys)
        }
        _ => None,
    }
}
