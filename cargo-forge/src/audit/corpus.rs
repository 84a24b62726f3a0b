//! A text search over the locked tests' files, so that only those which may contain a literal are parsed.

use super::source::Literal;
use super::special::facts::{holds_values, tokens};
use crate::locks::{LockRef, Stored};
use crate::threads;
use crate::tree::Tree;
use std::collections::BTreeSet;
use std::sync::Arc;

const MOST_THREADS: usize = 8;
/// Fewer files than this are not worth a thread.
const SMALLEST_SHARE: usize = 64;

/// The unparsed text of the locked tests, with an index.
pub(super) struct Corpus {
    /// Each record of tests, with the indexes in `texts` of its test, support and data files.
    records: Vec<(Arc<Stored>, Vec<usize>)>,
    texts: Vec<String>,
    /// One for each thread that read a share of the files.
    sieves: Vec<Trigrams>,
}

impl Corpus {
    pub fn read(tree: &Tree, locks: &[LockRef]) -> Self {
        let groups = locks.chunk_by(|a, b| Arc::ptr_eq(&a.stored, &b.stored)).filter(|group| group[0].is_test());
        let records: Vec<_> = groups.map(|group| (&group[0].stored, files_of(&group[0].stored))).collect();
        let files: BTreeSet<&str> = records.iter().flat_map(|(_, files)| files).copied().collect();
        let files = Vec::from_iter(files);

        let threads = rayon::current_num_threads().min(MOST_THREADS);
        let shares: Vec<&[&str]> = files.chunks(files.len().div_ceil(threads).max(SMALLEST_SHARE)).collect();
        // Not on rayon's threads: they wait for this, and one that took up another rule meanwhile would deadlock.
        let read = threads::map(&shares, threads, |share| {
            let texts: Vec<String> = share.iter().map(|file| tree.glance(file).unwrap_or_default()).collect();
            (Trigrams::of(&texts), texts)
        });
        let (sieves, texts): (Vec<_>, Vec<_>) = read.into_iter().unzip();

        let numbers = |own: BTreeSet<&str>| own.iter().filter_map(|file| files.binary_search(file).ok()).collect();
        let records = records.into_iter().map(|(stored, own)| (Arc::clone(stored), numbers(own))).collect();
        Self { records, texts: texts.into_iter().flatten().collect(), sieves }
    }

    pub fn records(&self) -> impl Iterator<Item = &Stored> {
        self.records.iter().map(|(stored, _)| &**stored)
    }

    /// The records in whose files `literal` could be written, in any notation.
    pub fn mentioning(&self, literal: &Literal) -> Vec<&Stored> {
        // Punctuation may be escaped in one file and not in another, so search for the longest word.
        let longest = tokens(literal.as_str()).max_by_key(|token| token.as_str().len());
        let needle = longest.as_ref().map_or("", Literal::as_str).split('.').next().unwrap_or("");
        let is_number = literal.is_number();
        if !is_number && !self.sieves.iter().any(|sieve| sieve.may_hold(needle)) {
            return Vec::new();
        }
        let mentions = |text: &String| {
            text.contains(needle) || (is_number && (text.contains("0x") || text.replace('_', "").contains(needle)))
        };
        let any_mentions = |files: &[usize]| files.iter().map(|at| &self.texts[*at]).any(mentions);
        self.records.iter().filter(|(_, files)| any_mentions(files)).map(|(stored, _)| &**stored).collect()
    }
}

fn files_of(stored: &Stored) -> BTreeSet<&str> {
    stored.record.parts.iter().filter(|part| holds_values(part.kind)).map(|part| &*part.file).collect()
}

/// The three-byte sequences that occur in some texts. It rules out most literals without a search.
struct Trigrams(Vec<bool>);

impl Trigrams {
    const BITS: u32 = 18;

    fn slots(text: &str) -> impl Iterator<Item = usize> {
        let slot =
            |run: &[u8]| u32::from_le_bytes([run[0], run[1], run[2], 0]).wrapping_mul(0x9e37_79b1) >> (32 - Self::BITS);
        text.as_bytes().windows(3).map(move |run| slot(run) as usize)
    }

    fn of(texts: &[String]) -> Self {
        let mut present = vec![false; 1 << Self::BITS];
        texts.iter().flat_map(|text| Self::slots(text)).for_each(|slot| present[slot] = true);
        Self(present)
    }

    fn may_hold(&self, text: &str) -> bool {
        Self::slots(text).all(|slot| self.0[slot])
    }
}
