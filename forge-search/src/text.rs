//! Texts and byte strings: fresh ones, and edits to known ones.

use super::literals::Literals;
use std::ops::Range;

const LONGEST: usize = 400_000;

/// A start in common formats, for libraries whose own sources give no example.
const SAMPLES: &[&str] = &[
    "Hello, world! This is a test.\nA second line",
    "  indented\r\n\n\ttabbed  text \n",
    "fooBar_baz-QUX v2",
    "-12.5e3",
    "1.2.3-rc.1+build",
    ">=1.0, <2",
    "2020-02-29T23:59:60.123+01:00",
    "Tue, 1 Jul 2003 10:52:37 GMT",
    "P1Y2M3DT4H5M6.5S",
    "1h 30m 15s",
    "1.5 KiB",
    "*/5 0-23 1,15 * MON",
    "https://user:pw@example.com:8080/a/../b%20c?q=1&r[0]=2#top",
    "Name <user@example.com>",
    "192.0.2.1/24",
    "[2001:db8::1]:80",
    "67e55044-10b1-426f-9247-bb680e5fe0c8",
    "#ff8800",
    "rgba(1, 2%, 3, 0.5)",
    "SGVsbG8=",
    "0xdeadbeef",
    "text/html; charset=\"utf-8\"",
    "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
    r#"{"a": [1, 2.5, null, true], "b": "\u00e9\ud83d\n"}"#,
    "<?xml version=\"1.0\"?><a x:b='c'><!-- d --><e/>&amp;&#x41;<![CDATA[f]]></a>",
    "[section]\nkey = \"value\" # note\n",
    "a: 1\nb:\n  - c\n  - &d {e: f}\n",
    "a,\"b\"\"c\",1\n",
    "# Title\n\n* [a](b) `c` **d**\n\n> e\n",
    "(1 + x) * -2 ^ f(3, 4) / 0",
    "{{ a | b }} ${c} %s {0:>5}",
    "../a/**/*.[ch]",
    "\u{1b}[1;31mred\u{1b}[0m",
];

const PUNCTUATION: &[u8] = b"  \n\n\"\"''\\\\//--..,,::;=+*_#%&@$!?|^~`()[]{}<>";

impl Literals {
    /// A literal from the library, by preference one that the target mentions.
    pub fn word(&mut self) -> &'static [u8] {
        let plan = self.plan;
        let own = self.random.pick(&plan.ops[self.target].words).map(|&index| &plan.words[index]);
        let word = own.filter(|_| self.random.one_in(3)).or_else(|| self.random.pick(&plan.words));
        word.map_or(b"a", Vec::as_slice)
    }

    pub fn content(&mut self, binary: bool) -> Vec<u8> {
        let mut content = match self.random.below(16) {
            0 => Vec::new(),
            1..=5 => (0..1 + self.random.low(10)).flat_map(|_| self.token(binary)).collect(),
            6 => {
                let (token, count) = (self.token(binary), self.run_length());
                token.repeat(count.min(LONGEST / token.len().max(1)))
            }
            7 | 8 if binary => (0..self.random.low(200)).map(|_| self.random.bits() as u8).collect(),
            9 | 10 if !self.siblings.is_empty() => self.random.pick(&self.siblings).cloned().unwrap_or_default(),
            _ => self.sample(),
        };
        if self.random.one_in(2) {
            self.edit(&mut content, binary);
        }
        content
    }

    pub fn edit(&mut self, content: &mut Vec<u8>, binary: bool) {
        for _ in 0..1 + self.random.low(4) * self.random.below(2) {
            let (range, replacement) = self.choose_edit(content, binary);
            let tail = content.split_off(range.end);
            content.truncate(range.start);
            content.extend_from_slice(&replacement);
            content.extend_from_slice(&tail);
            content.truncate(LONGEST);
        }
    }

    fn sample(&mut self) -> Vec<u8> {
        match self.random.below(8) {
            0 => self.random.among(SAMPLES).into(),
            1..=3 if !self.harvest.is_empty() => self.random.pick(&self.harvest).cloned().unwrap_or_default(),
            _ => self.word().to_vec(),
        }
    }

    fn token(&mut self, binary: bool) -> Vec<u8> {
        match self.random.below(if binary { 16 } else { 10 }) {
            0..=2 => self.char().to_string().into(),
            3 => self.awkward_char().to_string().into(),
            4 | 5 => vec![self.random.among(PUNCTUATION)],
            6 => self.numeral().into(),
            7..=9 => {
                let word = self.word();
                word[if word.len() > 16 { self.span(word, 16) } else { 0..word.len() }].to_vec()
            }
            10 | 11 => vec![self.random.among(&[0, 0, 1, 2, 0x7f, 0x80, 0xc0, 0xfe, 0xff, 0xff])],
            12 | 13 => vec![self.random.bits() as u8],
            _ => {
                let width = self.random.among(&[1, 2, 4, 4, 8]);
                let mined = self.random.pick(&self.plan.numbers).map_or(0, |&number| number as u64);
                let values = [0, u64::MAX, u64::MAX >> (65 - 8 * width), self.random.low(300) as u64, mined, mined];
                let (value, big_endian) = (self.random.among(&values), self.random.one_in(2));
                field(value, width, big_endian)
            }
        }
    }

    fn run_length(&mut self) -> usize {
        match self.random.below(if self.bold { 48 } else { 40 }) {
            0..=31 => 2 + self.random.low(70),
            32..=39 => self.random.among(&[63, 64, 65, 127, 128, 129, 255, 256, 257, 300]),
            40..=46 => self.random.among(&[512, 1000, 1025, 4097]),
            _ => self.random.among(&[33_000, 66_000, 100_000]),
        }
    }

    /// A stretch of `content`, mostly short, that is more often than by chance at one of its ends.
    fn span(&mut self, content: &[u8], longest: usize) -> Range<usize> {
        let length = (1 + self.random.low(longest)).min(content.len());
        let last = content.len() - length;
        let start = match self.random.below(8) {
            0 => 0,
            1 => last,
            _ => self.random.below(last + 1),
        };
        start..start + length
    }

    /// A stretch of `content`, and what to put there.
    fn choose_edit(&mut self, content: &[u8], binary: bool) -> (Range<usize>, Vec<u8>) {
        let (span, end) = (self.span(content, 24), content.len());
        let at = if self.random.one_in(2) { span.start } else { span.end };
        let over = |length: usize| span.start..end.min(span.start + length);
        if !binary && self.random.one_in(6) {
            return self.edit_a_line(content, at);
        }
        match self.random.below(if binary { 24 } else { 19 }) {
            0..=2 => (at..at, self.token(binary)),
            3 => (span, self.token(binary)),
            4 => (over(1), self.token(binary)),
            5 | 6 => (span, Vec::new()),
            7 => (at..end, Vec::new()),
            8 => (over(1), self.awkward_char().to_string().into()),
            // A check of the length in bytes still passes.
            9 => {
                let wide = self.random.among(&["é", "é", "€", "😀"]);
                (over(wide.len()), wide.into())
            }
            10 | 11 => (digits_near(content, at).unwrap_or(at..at), self.numeral().into()),
            12 => {
                let to = self.random.below(end + 1);
                (to..to, content[span].to_vec())
            }
            13 => {
                let count = self.run_length().min(LONGEST / span.len().max(1));
                (span.clone(), content[span].repeat(count))
            }
            14 => {
                let other = self.sample();
                let from = self.random.low(other.len());
                (at..if self.random.one_in(2) { end } else { at }, other[from..].to_vec())
            }
            15 => {
                let step = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { byte.wrapping_add(1) };
                (over(1), content[over(1)].iter().map(step).collect())
            }
            16 => (over(1), vec![b' ' + self.random.below(95) as u8]),
            17..=19 => self.satisfy_comparison(content, at).unwrap_or_else(|| (end..end, self.token(binary))),
            20 => (over(1), content[over(1)].iter().map(|byte| byte ^ 1 << self.random.below(8)).collect()),
            21 => (end..end, vec![self.random.among(&[0, 0, 1, 0xff]); 1 + self.random.low(128)]),
            _ => {
                let token = self.token(binary);
                (over(token.len()), token)
            }
        }
    }

    /// Structured text stays well formed more often if it changes by whole lines, or at their starts.
    fn edit_a_line(&mut self, content: &[u8], at: usize) -> (Range<usize>, Vec<u8>) {
        let own = line_at(content, at);
        let source = if self.random.one_in(2) { content.to_vec() } else { self.sample() };
        let other = &source[line_at(&source, self.random.below(source.len()))];
        match self.random.below(8) {
            0 => (own.start..content.len().min(own.end + 1), Vec::new()),
            1 => (own, other.to_vec()),
            2 => (own.start..own.start, other[..other.len().min(1 + self.random.low(4))].to_vec()),
            3 => (own.start..own.start, self.random.among(&[" ", "  ", "    ", "\t", "\n"]).into()),
            // One of the library's words, as a key or as the heading of an indented block.
            4 | 5 => {
                let (key, separator) = (self.word(), self.random.among(&[":\n  ", ":\n  ", ": ", " = ", " ", "\n"]));
                let value = if self.random.one_in(2) { other.trim_ascii() } else { self.word() };
                (own.start..own.start, [b"\n", key, separator.as_bytes(), value, b"\n"].concat())
            }
            _ => (own.end..own.end, [b"\n", other].concat()),
        }
    }

    /// Finds one operand of a comparison in `content`, as bytes or as digits, and offers the other in its place.
    fn satisfy_comparison(&mut self, content: &[u8], near: usize) -> Option<(Range<usize>, Vec<u8>)> {
        (0..4).find_map(|_| {
            let (from, to) = self.comparison()?;
            let to = to.wrapping_add_signed(self.random.among(&[0, 0, 0, 0, 1, -1]));
            if from == content.len() as u64 && to < 5000 && self.random.one_in(2) {
                let (filler, to) = (content.last().copied().unwrap_or(b'0'), to as usize);
                return Some((to.min(content.len())..content.len(), vec![filler; to.saturating_sub(content.len())]));
            }
            let (width, big_endian) = ((from | to | 1).ilog2() as usize / 8 + 1, self.random.one_in(2));
            let (from, to) = match self.random.one_in(5) {
                true => (from.to_string().into_bytes(), to.to_string().into_bytes()),
                false => (field(from, width, big_endian), field(to, width, big_endian)),
            };
            let mut starts = (near..content.len()).chain(0..near).take(2048);
            starts.find(|&start| content[start..].starts_with(&from)).map(|start| (start..start + from.len(), to))
        })
    }
}

fn line_at(content: &[u8], at: usize) -> Range<usize> {
    let is_within = |byte: &&u8| **byte != b'\n';
    at - content[..at].iter().rev().take_while(is_within).count()
        ..at + content[at..].iter().take_while(is_within).count()
}

fn field(value: u64, width: usize, big_endian: bool) -> Vec<u8> {
    if big_endian { value.to_be_bytes()[8 - width..].to_vec() } else { value.to_le_bytes()[..width].to_vec() }
}

fn digits_near(content: &[u8], near: usize) -> Option<Range<usize>> {
    let inside = (near..content.len()).chain(0..near).find(|&index| content[index].is_ascii_digit())?;
    let before = content[..inside].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    Some(inside - before..inside + content[inside..].iter().take_while(|byte| byte.is_ascii_digit()).count())
}
