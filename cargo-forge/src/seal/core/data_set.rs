use super::Part;
use foldhash::HashMap;
use forge_lock::store::{self, Key};
use std::sync::{Arc, OnceLock};

/// The whole data files that a test reads, each once and each free to add.
///
/// Tests that read the same files share one set, so that work on it is done once and not for each of them.
#[derive(Debug, Default)]
pub struct DataSet {
    parts: Vec<Arc<Part>>,
    by_file: HashMap<String, usize>,
    stored: OnceLock<Vec<Arc<store::Part>>>,
    /// The files that lie outside the test folders.
    pub(super) doubtful: Vec<String>,
}

impl DataSet {
    pub fn new(parts: Vec<Arc<Part>>) -> Self {
        let by_file = parts.iter().map(|part| part.file.clone()).zip(0..).collect();
        let doubtful = parts.iter().filter(|part| part.is_doubtful).map(|part| part.file.clone()).collect();
        Self { parts, by_file, stored: OnceLock::new(), doubtful }
    }

    pub fn parts(&self) -> &[Arc<Part>] {
        &self.parts
    }

    /// The same parts, as the store keeps them.
    pub fn stored(&self) -> &[Arc<store::Part>] {
        self.stored.get_or_init(|| self.parts.iter().map(|part| Arc::new(part.stored())).collect())
    }

    pub fn position(&self, (kind, file, name): Key<'_>) -> Option<usize> {
        let at = *(kind == store::PartKind::Data).then(|| self.by_file.get(file))??;
        (self.parts[at].name == name).then_some(at)
    }

    pub fn get(&self, key: Key<'_>) -> Option<&Arc<Part>> {
        self.position(key).map(|at| &self.parts[at])
    }
}
