/// Cuts chunks of bytes into lines.
#[derive(Default)]
pub struct Lines {
    pending: String,
}

impl Lines {
    /// The lines that `chunk` completes, without their endings.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<String> {
        self.pending.push_str(&String::from_utf8_lossy(chunk));
        let mut lines = Vec::new();
        while let Some(end) = self.pending.find('\n') {
            let line: String = self.pending.drain(..=end).collect();
            let line = &line[..end];
            lines.push(line.strip_suffix('\r').unwrap_or(line).to_owned());
        }
        lines
    }

    /// The last line, if the stream ended in the middle of one.
    pub fn finish(&mut self) -> Option<String> {
        let rest = std::mem::take(&mut self.pending);
        (!rest.is_empty()).then_some(rest)
    }
}
