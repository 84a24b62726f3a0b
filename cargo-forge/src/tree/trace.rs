use forge_lock::store::Input;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// What some work read from a tree, directly and through memoised values.
#[derive(Default)]
pub struct Trace {
    direct: HashSet<Input>,
    /// Keyed by address, so that asking for one value many times costs one entry.
    included: HashMap<usize, Arc<Trace>>,
}

impl Trace {
    pub(super) fn add(&mut self, input: Input) {
        self.direct.insert(input);
    }

    pub(super) fn include(&mut self, trace: Arc<Self>) {
        self.included.insert(Arc::as_ptr(&trace).addr(), trace);
    }

    /// Every input once, sorted.
    pub fn inputs(&self) -> Vec<Input> {
        let (mut inputs, mut seen, mut pending) = (BTreeSet::new(), HashSet::new(), vec![self]);
        while let Some(trace) = pending.pop() {
            inputs.extend(&trace.direct);
            pending
                .extend(trace.included.iter().filter(|(address, _)| seen.insert(**address)).map(|(_, trace)| &**trace));
        }
        inputs.into_iter().cloned().collect()
    }
}
