//! Globs as these runners read them. globset lacks their groups (`@(a|b)`, `?(x)`, `+(a)`, `!(x)`), so they are
//! translated to regular expressions, as the runners' own libraries do.

use fancy_regex::Regex;

const LONGEST_GLOB: usize = 4096;
const LONGEST_EXPRESSION: usize = 64 << 10;

/// A pattern for repository paths with a slash in front.
pub fn pattern(glob: &str) -> Option<Regex> {
    if glob.len() > LONGEST_GLOB {
        return None;
    }
    Regex::new(&format!("^/{}$", translate(glob, "")?)).ok()
}

/// `after` is the expression for what follows `glob`, up to the end of the path.
fn translate(glob: &str, after: &str) -> Option<String> {
    let (mut source, mut rest) = (String::new(), glob);
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        let has_operator = "?*+@!".contains(character) && rest[length..].starts_with('(');
        if has_operator || "({".contains(character) {
            let (alternatives, tail) = split_group(&rest[usize::from(has_operator)..])?;
            let tail = translate(tail, after)?;
            let after = format!("{tail}{after}");
            let alternatives: Option<Vec<_>> = alternatives.iter().map(|one| translate(one, &after)).collect();
            let group = format!("(?:{})", alternatives?.join("|"));
            // Each `!(…)` repeats what follows it, so a run of them grows exponentially.
            return (after.len() < LONGEST_EXPRESSION).then(|| match character {
                '!' => format!("{source}(?!{group}{after}$)[^/]*{tail}"),
                '?' | '*' | '+' => format!("{source}{group}{character}{tail}"),
                _ => format!("{source}{group}{tail}"),
            });
        }
        match character {
            '*' if rest.starts_with("**/") => (source, length) = (source + "(?:.*/)?", 3),
            '*' if rest == "**" => (source, length) = (source + ".*", 2),
            ')' | '}' => return None,
            '[' => {
                length = rest.find(']')? + 1;
                source += &rest[..length].replacen("[!", "[^", 1);
            }
            '*' => source += "[^/]*",
            '?' => source += "[^/]",
            _ => source += &fancy_regex::escape(&rest[..length]),
        }
        rest = &rest[length..];
    }
    Some(source)
}

/// The alternatives of the group that `text` opens, and the text after it.
fn split_group(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut alternatives, mut start, mut depth, mut in_class) = (Vec::new(), 1, 0, false);
    for (at, character) in text.char_indices() {
        match character {
            '[' | ']' => in_class = character == '[',
            _ if in_class => {}
            '(' | '{' => depth += 1,
            ')' | '}' if depth > 1 => depth -= 1,
            ')' | '}' => {
                alternatives.push(&text[start..at]);
                return Some((alternatives, &text[at + 1..]));
            }
            '|' | ',' if depth == 1 => {
                alternatives.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    None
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
            assert_eq!(tests.is_match(path).unwrap(), expected, "{path}");
        }
        assert!(pattern("a)").is_none());
    }

    #[test]
    fn a_negated_group_leaves_out_what_it_names() {
        for (glob, path, expected) in [
            ("test/!(helper|setup).js", "/test/sum.js", true),
            ("test/!(helper|setup).js", "/test/helper.js", false),
            ("test/!(helper|setup).js", "/test/helpers.js", true),
            ("!(e2e)/**/*.test.js", "/e2e/a/b.test.js", false),
            ("!(e2e)/**/*.test.js", "/unit/a/b.test.js", true),
            ("**/!(*.@(int|e2e)).test.ts", "/a/b.int.test.ts", false),
            ("**/!(*.@(int|e2e)).test.ts", "/a/b.test.ts", true),
            ("{lib/!(old),src/*}.js", "/lib/old.js", false),
        ] {
            assert_eq!(pattern(glob).unwrap().is_match(path).unwrap(), expected, "{glob} {path}");
        }
        assert!(pattern(&"!(a)".repeat(100)).is_none());
    }
}
