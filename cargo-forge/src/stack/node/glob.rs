//! Globs as these runners read them. globset lacks their groups: `@(a|b)`, `?(x)`, `+(a)`.

use regex::Regex;

/// A pattern for repository paths with a slash in front.
pub fn pattern(glob: &str) -> Option<Regex> {
    let (mut source, mut closers) = ("^/".to_owned(), Vec::new());
    let mut rest = glob;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match character {
            '*' if rest.starts_with("**/") => (source, length) = (source + "(?:.*/)?", 3),
            '*' if rest == "**" => (source, length) = (source + ".*", 2),
            '!' if rest.starts_with("!(") => (source, length) = (source + "[^/]*", rest.find(')')? + 1),
            '?' | '*' | '+' | '@' if rest[1..].starts_with('(') => {
                closers.push(format!("){character}").replace('@', ""));
                (source, length) = (source + "(?:", 2);
            }
            '(' | '{' => {
                closers.push(")".to_owned());
                source += "(?:";
            }
            ')' | '}' => source += &closers.pop()?,
            '|' | ',' if !closers.is_empty() => source.push('|'),
            '[' => {
                length = rest.find(']')? + 1;
                source += &rest[..length].replacen("[!", "[^", 1);
            }
            '*' => source += "[^/]*",
            '?' => source += "[^/]",
            _ => source += &regex::escape(&rest[..length]),
        }
        rest = &rest[length..];
    }
    Regex::new(&(source + "$")).ok()
}

/// The glob that matches `path` alone.
pub fn escape(path: &str) -> String {
    let escaped =
        |character: char| if "*?[]{}()!+@".contains(character) { format!("\\{character}") } else { character.into() };
    path.chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_have_groups_and_classes() {
        let tests = pattern("app/**/?(*.)+(spec|test).{js,[mc]ts}").unwrap();
        for (path, expected) in
            [("/app/test.js", true), ("/app/a/b.spec.mts", true), ("/app/atest.js", false), ("/b.test.js", false)]
        {
            assert_eq!(tests.is_match(path), expected, "{path}");
        }
        assert!(pattern("a)").is_none());
    }
}
