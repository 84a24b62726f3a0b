//! What the `cargo forge` binary and its macros must agree on: digests, the lock store's format, and how Rust
//! source is read. Users compile this crate into their test builds, so it stays small and needs no serde.

mod digest;
pub mod rust;
pub mod store;

pub use digest::{Digest, Hasher, ShortDigest};

/// The digest that text with nothing but CRLF endings had with LF endings, before a checkout changed them.
pub fn digest_before_checkout(bytes: &[u8]) -> Option<Digest> {
    let text = String::from_utf8_lossy(bytes);
    let endings = text.matches("\r\n").count();
    let own_endings = text.matches(['\r', '\n', '\0']).count() > 2 * endings;
    let without_returns = || bytes.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<u8>>();
    (endings > 0 && !own_endings).then(|| Digest::of(without_returns()))
}

/// The digest of JSON without the white space between its tokens.
pub fn json_digest(text: &str) -> Digest {
    let (mut quoted, mut escaped) = (false, false);
    let keep = |byte: &u8| {
        let kept = quoted || !byte.is_ascii_whitespace();
        quoted ^= *byte == b'"' && !escaped;
        escaped = quoted && *byte == b'\\' && !escaped;
        kept
    };
    Digest::of(text.trim_start_matches('\u{feff}').bytes().filter(keep).collect::<Vec<u8>>())
}
