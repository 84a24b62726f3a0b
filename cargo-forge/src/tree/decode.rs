use crate::error::{Error, Result};
use crate::paths;

/// The largest file that is parsed.
pub const SOURCE_LIMIT: usize = 16 << 20;

/// Reads a source or settings file as its language does: UTF-8 unless a Python or Ruby file declares Latin-1,
/// without a byte order mark, and with LF line endings.
pub fn decode(path: &str, bytes: &[u8]) -> Result<String> {
    if bytes.len() > SOURCE_LIMIT {
        return Err(Error::new(format!("{path} is larger than the limit of {} MiB for source", SOURCE_LIMIT >> 20))
            .remedy("split the file, or move its data into a data file"));
    }
    let text = match bytes.strip_prefix(b"\xef\xbb\xbf") {
        Some(rest) => utf8(path, rest)?,
        None if declares_latin_1(path, bytes) => bytes.iter().copied().map(char::from).collect(),
        None => utf8(path, bytes)?,
    };
    Ok(if text.contains('\r') { text.replace("\r\n", "\n") } else { text })
}

fn utf8(path: &str, bytes: &[u8]) -> Result<String> {
    std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        Error::new(format!("{path} is not UTF-8 at line {line}")).at(path, line).remedy("save the file as UTF-8")
    })
}

fn declares_latin_1(path: &str, bytes: &[u8]) -> bool {
    let declared = |line: &[u8]| {
        let line = String::from_utf8_lossy(line).to_ascii_lowercase().replace(['-', '_'], "");
        let Some((_, value)) = line.trim_start().strip_prefix('#').and_then(|line| line.split_once("coding")) else {
            return false;
        };
        let name = value.trim_start_matches([':', '=', ' ', '\t']).split([' ', ';', '\r']).next();
        matches!(name, Some("latin1" | "iso88591" | "l1" | "latin"))
    };
    matches!(paths::extension(path), "py" | "rb" | "rake") && bytes.split(|byte| *byte == b'\n').take(2).any(declared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_and_crlf_vanish() {
        assert_eq!(decode("a.rs", b"\xef\xbb\xbfa\r\nb\r\n").unwrap(), "a\nb\n");
    }

    #[test]
    fn latin_1_needs_a_declaration() {
        assert!(decode("a.py", b"# -*- coding: latin-1 -*-\n'\xe9'").unwrap().ends_with("'é'"));
        assert_eq!(decode("a.py", b"\n'\xe9'").unwrap_err().message, "a.py is not UTF-8 at line 2");
    }
}
