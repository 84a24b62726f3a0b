//! The syntax that all store files share: a versioned header, lines of tab-separated fields, and `end`.

use super::{Damage, FORMAT, NAME_DIGITS};
use crate::{Digest, ShortDigest};
use std::borrow::Cow;

#[cfg(feature = "write")]
pub use super::write::{ranges, Writer};

/// The fields of one line. Reading past the last gives empty fields.
pub struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    pub fn word(&mut self) -> &'a str {
        // Fields are short, and this is quicker for them than a search.
        let (bytes, mut end) = (self.0.as_bytes(), 0);
        while end < bytes.len() && bytes[end] != b'\t' {
            end += 1;
        }
        let word = &self.0[..end];
        self.0 = self.0.get(end + 1..).unwrap_or("");
        word
    }

    pub fn digest(&mut self) -> Option<Digest> {
        Digest::parse(self.word())
    }

    pub fn short_digest(&mut self) -> Option<ShortDigest> {
        ShortDigest::parse(self.word())
    }

    /// An empty field is 0.
    pub fn number(&mut self) -> Option<u32> {
        match self.word() {
            "" => Some(0),
            digits => digits.parse().ok(),
        }
    }

    /// Indexes that are written from 1, as in `1-4,7`. Each is below `limit`.
    pub fn indexes(&mut self, limit: usize) -> Option<Vec<usize>> {
        parse_ranges(self.word(), limit)
    }

    pub fn text(&mut self) -> Option<String> {
        let mut rest = self.word();
        if !rest.as_bytes().contains(&b'\\') {
            return Some(rest.to_owned());
        }
        let mut text = String::with_capacity(rest.len());
        while let Some((plain, escape)) = rest.split_once('\\') {
            text.push_str(plain);
            let (c, width) = match escape.starts_with('\\') {
                true => ('\\', 1),
                false => (char::from(u8::from_str_radix(escape.get(..2)?, 16).ok()?), 2),
            };
            text.push(c);
            rest = &escape[width..];
        }
        text.push_str(rest);
        Some(text)
    }

    /// A path that stays inside the repository, or the empty path of its root.
    pub fn path(&mut self) -> Option<String> {
        let path = self.text()?;
        let escapes = path.starts_with(['/', '\\'])
            || path.get(1..3).is_some_and(|drive| drive == ":/" || drive == ":\\")
            || (path.contains("..") && path.split(['/', '\\']).any(|step| step == ".."));
        (!escapes).then_some(path)
    }
}

pub fn parse_ranges(text: &str, limit: usize) -> Option<Vec<usize>> {
    let mut indexes = Vec::new();
    for range in text.split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (first.parse::<usize>().ok()?.checked_sub(1)?, last.parse::<usize>().ok()?);
        if last > limit || first >= last || indexes.last().is_some_and(|previous| *previous >= first) {
            return None;
        }
        indexes.extend(first..last);
    }
    Some(indexes)
}

pub fn content_tag(text: &str) -> String {
    Digest::of(text).prefix(NAME_DIGITS)
}

/// The hash in the name of a store file.
pub fn tag_of(name: &str) -> &str {
    name.rsplit('.').nth(1).unwrap_or("")
}

pub fn is_named_after(name: &str, text: &str) -> bool {
    tag_of(name) == content_tag(text)
}

/// The text of a store file, without what a checkout or an editor may have added.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Damage> {
    let text = std::str::from_utf8(bytes).map_err(|_| Damage::NotText)?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    Ok(if text.contains('\r') { Cow::Owned(text.replace("\r\n", "\n")) } else { Cow::Borrowed(text) })
}

/// Checks the frame and the name of a store file that has the format `oldest` or a later one, and hands each line's
/// keyword and fields to `each`. Returns its text.
pub fn parse<'a>(
    name: &str,
    bytes: &'a [u8],
    (header, oldest): (&str, u32),
    each: &mut dyn FnMut(&str, &mut Fields<'_>) -> Option<()>,
) -> Result<Cow<'a, str>, Damage> {
    let text = decode(bytes)?;
    parse_text(&text, (header, oldest), each)?;
    match is_named_after(name, &text) {
        true => Ok(text),
        false => Err(Damage::Edited),
    }
}

/// The same, for a file that is not named after its content.
pub fn parse_text(
    text: &str,
    (header, oldest): (&str, u32),
    each: &mut dyn FnMut(&str, &mut Fields<'_>) -> Option<()>,
) -> Result<(), Damage> {
    let fault = |line: usize| match text.lines().position(|line| line.starts_with("<<<<<<<")) {
        Some(marker) => Damage::ConflictMarkers { line: marker + 1 },
        None if !text.ends_with("\nend\n") && (line > 1 || header.starts_with(text)) => Damage::Truncated,
        None => Damage::Malformed { line },
    };
    let (first, body) = text.split_once('\n').unwrap_or((text, ""));
    match first.strip_prefix(header).and_then(|format| format.trim().parse().ok()) {
        Some(format) if format > FORMAT => return Err(Damage::Newer { format }),
        Some(format) if format < oldest => return Err(Damage::Older),
        Some(_) => {}
        None => return Err(fault(1)),
    }
    let body = body.strip_suffix("end\n").ok_or_else(|| fault(body.lines().count() + 2))?;
    for (index, line) in body.split_terminator('\n').enumerate() {
        let mut fields = Fields(line);
        each(fields.word(), &mut fields).ok_or_else(|| fault(index + 2))?;
    }
    Ok(())
}
