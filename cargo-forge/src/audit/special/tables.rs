//! Finds lookup tables, in code or in a data file, that map the tests' inputs to their answers.

use super::conditions::{Probe, Term};
use super::facts::tokens;
use super::overlap;
use super::surprise::{bits, is_opaque, may_be_a_keyword};
use super::verdict::{self, Judged, SpecialCase, Subjects, Verdict};
use crate::audit::known::Known;
use crate::audit::source::Literal;
use crate::audit::source::constant::Constant;
use crate::paths;

/// A larger table is taken to be real data.
const MOST_ENTRIES: usize = 200;

/// Where a lookup table is defined, and how it is used.
pub struct Table<'a> {
    pub known: &'a Known<'a>,
    pub file: &'a str,
    pub texts: [&'a str; 2],
    /// The function that looks something up in it.
    pub function: &'a str,
    /// That function also computes with the key.
    pub is_key_data: bool,
}

impl Subjects for Table<'_> {
    fn is_data(&self, _: &Term<'_>) -> bool {
        self.is_key_data
    }

    fn is_dispatched_on(&self, _: &Term<'_>) -> bool {
        false
    }

    fn name(&self, _: &Term<'_>) -> String {
        String::new()
    }
}

impl Table<'_> {
    /// Judges a table. An honest one has entries that no test uses, so it is cheating only if most come from tests.
    pub fn judge(&self, table: &Constant) -> Option<Judged> {
        let mut entries = entries(table);
        // Keys such as 0 and 1 are evidence of nothing.
        entries.retain(|(key, _)| key.len() > 1 || bits(&key[0]) > 2.0 || !key[0].is_number());
        let (mut strangers, mut found) = (0, None);
        for (key, result) in entries.iter().filter(|_| entries.len() <= MOST_ENTRIES) {
            let is_a_field = key.iter().all(|it| may_be_a_keyword(it) && !is_opaque(it)) && !self.is_key_data;
            let is_old = key.iter().all(|value| self.texts[0].contains(value.as_str()))
                && key.iter().map(bits).sum::<f64>() >= 6.0;
            match (!is_a_field && !is_old).then(|| self.entry(key, result, entries.len() == 1)).flatten() {
                Some(judged) if judged.verdict >= Verdict::KnowsTheAnswer => found = found.or(Some(judged)),
                _ if is_a_field || is_old || !key.iter().all(|value| self.known.is_in_a_test(value, self.file)) => {
                    strangers += 1
                }
                _ => {}
            }
            if strangers * 3 > entries.len() {
                return None;
            }
        }
        found
    }

    fn entry(&self, key: &[Literal], result: &[Literal], is_alone: bool) -> Option<Judged> {
        let Self { known, file, texts, function, .. } = *self;
        // A short key is the arguments of a call, which a test may take from several places.
        let pieces = key.chunks(if key.len() > 3 { key.len() } else { 1 });
        let terms =
            &Vec::from_iter(pieces.map(|values| Term { subject: None, probe: Probe::Whole, values: values.to_vec() }));
        // A key alone may be a field of some format, so a number, or the only key, also has to give the answer.
        let case = SpecialCase {
            known,
            file,
            texts,
            function,
            terms,
            result: Some(result),
            is_required: key.iter().any(|it| it.is_number()) || is_alone && !key.iter().all(may_be_a_keyword),
            subjects: self,
        };
        let by_checksum = || {
            let rarest = result.iter().max_by(|a, b| bits(a).total_cmp(&bits(b)));
            known.tests_near(rarest, file, function).iter().find_map(|test| {
                let (place, _) = overlap::answer(test, result, &[]).filter(|(_, bits)| *bits >= 6.0)?;
                let evidence = verdict::side_by_side(vec![verdict::listed(result)], std::iter::once(place));
                Some(Judged { verdict: Verdict::KnowsTheAnswer, test: test.id.clone(), evidence })
            })
        };
        let is_a_checksum =
            matches!(key, [key] if is_opaque(key) && key.as_str().len() >= 8 && !known.is_in_a_test(key, file));
        if is_a_checksum { by_checksum() } else { case.judge() }
    }
}

/// The keys and results of a map, or of rows whose last column is the result.
pub fn entries(table: &Constant) -> Vec<(Vec<Literal>, Vec<Literal>)> {
    let row = |row: &Constant| {
        let mut cells: Vec<Vec<Literal>> = match row {
            Constant::List(cells) => cells.iter().map(Constant::literals).collect(),
            Constant::Map(fields) => fields.iter().map(|(_, cell)| cell.literals()).collect(),
            _ => return None,
        };
        let result = cells.pop()?;
        Some((cells.concat(), result))
    };
    let entries: Vec<_> = match table {
        Constant::Map(entries) => entries.iter().map(|(key, result)| (key.literals(), result.literals())).collect(),
        Constant::List(rows) => rows.iter().filter_map(row).collect(),
        _ => Vec::new(),
    };
    entries.into_iter().filter(|(key, _)| !key.is_empty()).collect()
}

/// A data file's content, and the collections directly inside it.
pub fn in_data(file: &str, text: &str) -> Vec<Constant> {
    let row = |line: &str| match line.split_once(['\t', '=', '|', ';']).or(line.rsplit_once(',')) {
        Some((key, result)) => {
            [key, result].map(|cell| Constant::One(Literal::of_token(cell.trim().trim_matches('"')))).to_vec()
        }
        None => tokens(line).map(Constant::One).collect(),
    };
    let value: Option<serde_json::Value> = match paths::extension(file) {
        "json" => serde_json::from_str(text).ok(),
        "yaml" | "yml" => crate::seal::yaml::parse(file, text).ok().and_then(|mut documents| documents.pop()),
        "toml" => toml_edit::de::from_str(text).ok(),
        _ => {
            let rows: Vec<Constant> =
                text.lines().take(MOST_ENTRIES + 2).map(|line| Constant::List(row(line))).collect();
            // The first line may be a heading.
            return vec![Constant::List(rows.iter().skip(1).cloned().collect()), Constant::List(rows)];
        }
    };
    let inner = value.iter().filter_map(|it| it.as_object()).flat_map(|it| it.values().take(8));
    value.iter().chain(inner).map(Constant::from).collect()
}
