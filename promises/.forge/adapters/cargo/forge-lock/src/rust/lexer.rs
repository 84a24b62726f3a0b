#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// A name or a keyword.
    Word,
    /// A string of any kind.
    Text,
    /// A number, a character or a lifetime.
    Literal,
    /// One character, or one of `::`, `->`, `=>` and `..`.
    Punct,
    Open,
    Close,
}

impl TokenKind {
    pub(super) fn is_wordlike(self) -> bool {
        matches!(self, Self::Word | Self::Text | Self::Literal)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
    /// The index of the matching delimiter; for any other token, its own.
    pub partner: usize,
}

type Fault = (usize, &'static str);

/// Every token but comments, doc comments included.
pub(super) fn tokens(text: &str) -> Result<Vec<Token>, Fault> {
    let bytes = text.as_bytes();
    let (mut tokens, mut open): (Vec<Token>, Vec<usize>) = (Vec::new(), Vec::new());
    let has_shebang = text.starts_with("#!") && !text[2..].trim_start().starts_with('[');
    let mut at = if has_shebang { line_end(text, 0) } else { 0 };
    while at < bytes.len() {
        let (start, index, next) = (at, tokens.len(), byte(bytes, at + 1));
        let mut partner = index;
        let kind;
        (kind, at) = match bytes[at] {
            b' ' | b'\t'..=b'\r' => (None, at + 1),
            b'/' if next == b'/' => (None, line_end(text, at)),
            b'/' if next == b'*' => (None, comment_end(bytes, at)?),
            b'"' => (Some(TokenKind::Text), quoted_end(bytes, at)?),
            b'\'' => (Some(TokenKind::Literal), character_or_lifetime_end(text, at)?),
            b'0'..=b'9' => (Some(TokenKind::Literal), word_end(bytes, at)),
            b'(' | b'[' | b'{' => {
                open.push(index);
                (Some(TokenKind::Open), at + 1)
            }
            close @ (b')' | b']' | b'}') => {
                partner = open.pop().ok_or((at, "a closing delimiter has nothing to close"))?;
                if !matches!((bytes[tokens[partner].start], close), (b'(', b')') | (b'[', b']') | (b'{', b'}')) {
                    return Err((at, "a closing delimiter does not match the one that is open"));
                }
                tokens[partner].partner = index;
                (Some(TokenKind::Close), at + 1)
            }
            first if is_word_byte(first) => word_or_prefixed(bytes, at)?,
            first => {
                let is_pair = matches!((first, next), (b':', b':') | (b'-' | b'=', b'>') | (b'.', b'.'));
                (Some(TokenKind::Punct), at + 1 + usize::from(is_pair))
            }
        };
        if let Some(kind) = kind {
            tokens.push(Token { kind, start, end: at, partner });
        }
    }
    match open.pop() {
        Some(index) => Err((tokens[index].start, "a delimiter is never closed")),
        None => Ok(tokens),
    }
}

fn byte(bytes: &[u8], at: usize) -> u8 {
    if at < bytes.len() {
        bytes[at]
    } else {
        0
    }
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

fn word_end(bytes: &[u8], mut at: usize) -> usize {
    while is_word_byte(byte(bytes, at)) {
        at += 1;
    }
    at
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length)
}

fn comment_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    let (mut at, mut depth) = (start + 2, 1);
    while at < bytes.len() {
        (depth, at) = match (bytes[at], byte(bytes, at + 1)) {
            (b'/', b'*') => (depth + 1, at + 2),
            (b'*', b'/') if depth == 1 => return Ok(at + 2),
            (b'*', b'/') => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Err((start, "a comment is never closed"))
}

fn quoted_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    let mut at = start + 1;
    while at < bytes.len() {
        if bytes[at] == bytes[start] {
            return Ok(at + 1);
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Err((start, "a quote is never closed"))
}

fn character_or_lifetime_end(text: &str, start: usize) -> Result<usize, Fault> {
    let mut rest = text[start + 1..].chars();
    match (rest.next(), rest.next()) {
        (Some('\\'), _) | (_, Some('\'')) => quoted_end(text.as_bytes(), start),
        _ => Ok(word_end(text.as_bytes(), start + 1)),
    }
}

fn word_or_prefixed(bytes: &[u8], start: usize) -> Result<(Option<TokenKind>, usize), Fault> {
    let end = word_end(bytes, start);
    let mut quote = end;
    while byte(bytes, quote) == b'#' {
        quote += 1;
    }
    let (kind, end) = match (&bytes[start..end], byte(bytes, quote), quote - end) {
        (b"r" | b"br" | b"cr", b'"', hashes) => {
            let closes = |at: &usize| bytes[*at] == b'"' && bytes[at + 1..].starts_with(&bytes[end..quote]);
            let close = (quote + 1..bytes.len()).find(closes).ok_or((start, "a raw string is never closed"))?;
            (TokenKind::Text, close + 1 + hashes)
        }
        (b"b" | b"c", b'"', 0) => (TokenKind::Text, quoted_end(bytes, end)?),
        (b"b", b'\'', 0) => (TokenKind::Literal, quoted_end(bytes, end)?),
        (b"r", first, 1) if is_word_byte(first) => (TokenKind::Word, word_end(bytes, quote)),
        _ => (TokenKind::Word, end),
    };
    Ok((Some(kind), end))
}
