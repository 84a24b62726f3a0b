//! As much of the shell's syntax as package scripts use.

use std::ops::Range;

pub struct Word {
    pub text: String,
    /// Its end in the script.
    pub end: usize,
}

/// A simple command, and the operator after it.
pub struct Command<'a> {
    pub words: Vec<Word>,
    pub range: Range<usize>,
    pub operator: &'a str,
}

/// Splits a script as a shell would, as far as quotes and operators go.
pub fn split(script: &str) -> Vec<Command<'_>> {
    let (mut commands, mut words) = (Vec::new(), Vec::<Word>::new());
    let (mut word, mut quote, mut start) = (None::<String>, None, 0);
    let mut characters = script.char_indices().chain([(script.len(), '\n')]).peekable();
    while let Some((at, character)) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (None | Some('"'), '\\') if characters.peek().is_some_and(|(_, next)| "\"\\ ".contains(*next)) => {
                word.get_or_insert_default().extend(characters.next().map(|(_, next)| next));
            }
            (None, '\'' | '"') => (quote, word) = (Some(character), Some(word.unwrap_or_default())),
            (None, ' ' | '\t') => words.extend(word.take().map(|text| Word { text, end: at })),
            _ if at == script.len()
                || quote.is_none() && "&|;\n".contains(character) && !script[..at].ends_with('>') =>
            {
                words.extend(word.take().map(|text| Word { text, end: at }));
                let end =
                    characters.next_if(|(_, next)| matches!(next, '&' | '|')).map_or(at, |(second, _)| second) + 1;
                let operator = script.get(at..end).unwrap_or("");
                commands.push(Command { words: std::mem::take(&mut words), range: start..at, operator });
                start = end;
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    commands
}

/// One spelling for a command, however it was quoted.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |word: &str| {
        if word.is_empty() || word.contains([' ', '&', '|', ';', '"']) { format!("{word:?}") } else { word.to_owned() }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The two sides of `NAME=value`.
pub fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    name.chars()
        .all(|character| character.is_alphanumeric() || character == '_')
        .then(|| (name.to_owned(), value.to_owned()))
}
