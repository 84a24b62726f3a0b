//! Lists of words, written as one string so that they stay short in the source.

/// Whether `word` is in a list of words with white space between them.
pub fn among(words: &str, word: &str) -> bool {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_whitespace);
    let stands_alone =
        |at: usize| is_edge(words.as_bytes()[..at].last()) && is_edge(words.as_bytes().get(at + word.len()));
    !word.is_empty() && words.match_indices(word).any(|(at, _)| stands_alone(at)) && !word.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_whole_word_is_among_them() {
        assert!(among("latest test", "test") && among("go mod", "go"));
        assert!(["", "est", "latest test"].iter().all(|word| !among("latest test", word)));
    }
}
