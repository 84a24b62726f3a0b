//! The walk from a test to everything on the test side that it depends on.
//!
//! A language names the vertices and says what each leads to. Some code is reached directly. Methods, fixtures and
//! `let`s are offered under a name, and reached once any reached code mentions that name.

use super::path::Reads;
use super::{Excerpt, Part};
use crate::error::Result;
use crate::seal::PartKind;
use forge_lock::store::Key;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

pub type Name = Arc<str>;
pub type Offers<V> = HashMap<Name, Offer<V>>;

#[derive(Clone)]
pub struct Offer<V> {
    pub vertices: Vec<V>,
    /// It hides what was offered under the same name further out.
    pub is_final: bool,
}

/// What one vertex contributes, and what it leads to.
pub struct Step<V> {
    pub parts: Vec<Arc<Part>>,
    pub next: Vec<V>,
    /// Code that may run without being named. It must not change, but what only it leads to is free to add.
    pub spare: Vec<V>,
    pub mentions: Vec<Name>,
    /// The outermost first.
    pub offers: Vec<Arc<Offers<V>>>,
    pub reads: Arc<Reads>,
    /// What it uses of the implementation, and what it replaces with a mock.
    pub subjects: Vec<String>,
    pub mocked: Vec<String>,
    /// Code that may skip the test or expect it to fail, in words.
    pub skips: Option<String>,
}

impl<V> Default for Offer<V> {
    fn default() -> Self {
        Self { vertices: Vec::new(), is_final: false }
    }
}

impl<V> Default for Step<V> {
    fn default() -> Self {
        let (parts, next, spare, mentions, offers, reads, subjects, mocked, skips) = Default::default();
        Self { parts, next, spare, mentions, offers, reads, subjects, mocked, skips }
    }
}

impl<V> Step<V> {
    pub fn to(next: impl IntoIterator<Item = V>) -> Self {
        Self { next: next.into_iter().collect(), ..Self::default() }
    }

    #[must_use]
    pub fn offering<N: Into<Name>>(mut self, named: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut offers = Offers::new();
        for (name, vertex) in named {
            offers.entry(name.into()).or_default().vertices.push(vertex);
        }
        self.offers.extend((!offers.is_empty()).then(|| Arc::new(offers)));
        self
    }
}

/// The steps that are known so far. Each vertex is expanded once, however many tests reach it.
pub struct Graph<V>(HashMap<V, Arc<Step<V>>>);

impl<V> Default for Graph<V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<V: Clone + Eq + Hash> Graph<V> {
    /// All that `start` adds to `outer`. A test's reach lies inside its suite's, and that inside its file's.
    pub fn walk<'a, S: Into<Arc<Step<V>>>>(
        &mut self,
        outer: Option<&'a Reach<'a, V>>,
        start: Step<V>,
        mut expand: impl FnMut(&V) -> Result<S>,
    ) -> Result<Reach<'a, V>> {
        let (seen, mentioned, offers, steps, pending, spare) = Default::default();
        let mut reach = Reach { outer, seen, mentioned, offers, steps, first_spare: usize::MAX, pending, spare };
        reach.take(None, Arc::new(start));
        while let Some(vertex) = reach.next() {
            let step = match self.0.get(&vertex) {
                Some(step) => Arc::clone(step),
                None => {
                    let step = expand(&vertex)?.into();
                    Arc::clone(self.0.entry(vertex.clone()).or_insert(step))
                }
            };
            reach.take(Some(vertex), step);
        }
        Ok(reach)
    }
}

pub struct Reach<'a, V> {
    outer: Option<&'a Reach<'a, V>>,
    seen: HashSet<V>,
    mentioned: HashSet<Name>,
    offers: Vec<Arc<Offers<V>>>,
    steps: Vec<(Option<V>, Arc<Step<V>>)>,
    first_spare: usize,
    pending: Vec<V>,
    spare: Vec<V>,
}

impl<'a, V: Clone + Eq + Hash> Reach<'a, V> {
    /// This walk, then those around it.
    pub fn layers(&self) -> impl Iterator<Item = &Reach<'a, V>> {
        std::iter::successors(Some(self), |reach| reach.outer)
    }

    /// The vertices of this walk alone, each with whether it is spare.
    pub fn vertices(&self) -> impl Iterator<Item = (&V, bool)> {
        let numbered = self.steps.iter().enumerate();
        numbered.filter_map(|(at, (vertex, _))| Some((vertex.as_ref()?, at >= self.first_spare)))
    }

    /// The steps of every layer.
    pub fn steps(&self) -> impl Iterator<Item = &Step<V>> {
        self.layers().flat_map(|layer| &layer.steps).map(|(_, step)| &**step)
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.layers().any(|layer| layer.mentioned.contains(name))
    }

    pub fn mentioned(&self) -> impl Iterator<Item = &Name> {
        self.layers().flat_map(|layer| &layer.mentioned)
    }

    pub fn skips(&self) -> Option<&str> {
        self.steps().find_map(|step| step.skips.as_deref())
    }

    /// Each part once, in an order that layout does not affect. Those of an outermost walk around it are left out.
    pub fn parts(&self) -> Vec<Arc<Part>> {
        let mut parts = Vec::new();
        for layer in self.layers().filter(|layer| layer.outer.is_some() || self.outer.is_none()) {
            let users = layer.users_of_spare_parts();
            let spare =
                |part: &Part| Part { needed_by: users.get(&part.key()).cloned().unwrap_or_default(), ..part.clone() };
            for (at, (_, step)) in layer.steps.iter().enumerate() {
                parts.extend(step.parts.iter().map(|part| match at >= layer.first_spare && !part.free_to_add {
                    true => Arc::new(spare(part).free_to_add()),
                    false => Arc::clone(part),
                }));
            }
        }
        let start = |part: &Part| if let Excerpt::Source { range, .. } = &part.excerpt { range.start } else { 0 };
        let rank = |part: &Part| (start(part), part.digest, part.free_to_add);
        parts.sort_by(|a, b| a.key().cmp(&b.key()).then_with(|| rank(a).cmp(&rank(b))));
        parts.dedup_by(|a, b| a.digest == b.digest && a.key() == b.key() && start(a) == start(b));
        // A test that names itself is not its own support.
        let tests: Vec<Arc<Part>> = parts.iter().filter(|part| part.kind == PartKind::Test).cloned().collect();
        let is_a_test = |part: &Part| {
            tests.iter().any(|it| it.digest == part.digest && it.file == part.file && it.name == part.name)
        };
        parts.retain(|part| part.kind != PartKind::Support || !is_a_test(part));
        parts
    }

    /// For each part that only spare code leads to, the nearest such code.
    fn users_of_spare_parts(&self) -> HashMap<Key<'_>, Vec<Arc<Part>>> {
        let spare = self.steps.iter().skip(self.first_spare);
        let steps: HashMap<&V, &Arc<Step<V>>> =
            spare.filter_map(|(vertex, step)| Some((vertex.as_ref()?, step))).collect();
        let code = |step: &Step<V>| step.parts.first().filter(|part| part.tree.is_some()).cloned();
        let mut users: HashMap<Key<'_>, Vec<Arc<Part>>> = HashMap::new();
        for (start, user) in steps.values().filter_map(|step| Some((*step, code(step)?))) {
            let (mut pending, mut seen) = (vec![start], HashSet::new());
            while let Some(step) = pending.pop() {
                for part in step.parts.iter().filter(|part| !Arc::ptr_eq(part, &user)) {
                    users.entry(part.key()).or_default().push(Arc::clone(&user));
                }
                if Arc::ptr_eq(step, start) || code(step).is_none() {
                    pending
                        .extend(step.next.iter().filter(|next| seen.insert(*next)).filter_map(|next| steps.get(next)));
                }
            }
        }
        users
    }

    fn next(&mut self) -> Option<V> {
        loop {
            if self.pending.is_empty() && !self.spare.is_empty() {
                self.first_spare = self.first_spare.min(self.steps.len());
                self.pending.append(&mut self.spare);
            }
            let vertex = self.pending.pop()?;
            if !self.layers().any(|layer| layer.seen.contains(&vertex)) {
                self.seen.insert(vertex.clone());
                return Some(vertex);
            }
        }
    }

    fn take(&mut self, vertex: Option<V>, step: Arc<Step<V>>) {
        self.pending.extend(step.next.iter().cloned());
        self.spare.extend(step.spare.iter().cloned());
        self.offers.extend(step.offers.iter().cloned());
        let mut due: Vec<Name> = Vec::new();
        for offers in &step.offers {
            // Going through the shorter side keeps a suite with thousands of definitions and groups linear.
            match offers.len() < self.layers().map(|layer| layer.mentioned.len()).sum::<usize>() {
                true => due.extend(offers.keys().filter(|name| self.mentions(name)).cloned()),
                false => due.extend(self.mentioned().filter(|name| offers.contains_key(*name)).cloned()),
            }
        }
        // The order decides which skip a condition quotes, so it must not be a hash table's.
        due.sort_unstable();
        for name in &step.mentions {
            if !self.mentions(name) {
                self.mentioned.insert(Arc::clone(name));
                due.push(Arc::clone(name));
            }
        }
        let mut pending = std::mem::take(&mut self.pending);
        for name in due {
            let inmost_first = self.layers().flat_map(|layer| layer.offers.iter().rev());
            for offer in inmost_first.filter_map(|offers| offers.get(&name)) {
                pending.extend(offer.vertices.iter().cloned());
                if offer.is_final {
                    break;
                }
            }
        }
        self.pending = pending;
        self.steps.push((vertex, step));
    }
}
