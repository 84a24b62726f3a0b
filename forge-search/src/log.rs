//! A worker's log file.

use super::event::Event;
use super::wire::Wire;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

pub struct Log(File);

impl Log {
    /// The log in `dir`, and what earlier processes wrote there.
    pub fn open(dir: &Path) -> io::Result<(Self, Vec<Event>)> {
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(dir.join("log"))?;
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        Ok((Self(file), Event::decode_all(&content)))
    }

    pub fn add(&mut self, event: &Event) -> io::Result<()> {
        self.0.write_all(&event.encode())
    }
}
