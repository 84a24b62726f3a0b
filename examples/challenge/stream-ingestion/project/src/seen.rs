/// Remembers which sequence numbers have arrived.
#[derive(Default)]
pub struct Seen {
    highest: Option<u64>,
}

impl Seen {
    /// Whether this is the first arrival of `sequence`.
    pub fn accept(&mut self, sequence: u64) -> bool {
        let is_new = self.highest < Some(sequence);
        self.highest = self.highest.max(Some(sequence));
        is_new
    }
}
