//! The command-line options in `addopts`.

use crate::seal::among;

/// Options that only report, order, distribute or tighten a run. A `*` at the end stands for any text.
const HARMLESS: &str = "-v -q -s -l -x -r -n -d --verbose --quiet --verbosity --capture --showlocals --no-showlocals \
    --exitfirst --maxfail --report-chars --tb --full-trace --xfail-tb --show-capture --color --code-highlight \
    --durations* --no-header --no-summary --no-fold-skipped --force-short-summary --disable-warnings \
    --disable-pytest-warnings --strict* --junit* --cov* --no-cov* --html --self-contained-html --json-report* \
    --report-log --alluredir --instafail --log-cli* --log-file* --log-date-format --log-auto-indent --ff \
    --failed-first --nf --new-first --cache-clear --numprocesses --maxprocesses --dist --random-order* --randomly-* \
    --timeout* --setup-show --doctest-modules --doctest-glob --doctest-report --doctest-continue-on-failure \
    --benchmark-sort --benchmark-columns --max-warnings";

const SHORT_WITH_VALUE: &str = "rnkmpoWc";

/// Long options that are known to take the next word, even when that names a file.
const LONG_WITH_VALUE: &str = "--ignore --ignore-glob --deselect --cov --cov-config --cov-report --rootdir --confcutdir \
    --basetemp --junitxml --junit-xml --html --log-file --config-file --override-ini --alluredir --report-log";

/// Plugins that only report, cache or shuffle.
const HARMLESS_TO_BLOCK: &str =
    "cacheprovider randomly random_order sugar cov pytest_cov xdist faulthandler doctest pastebin";

/// An option and its value. A path has no name.
#[derive(Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub value: String,
}

impl Argument {
    pub fn is_harmless(&self) -> bool {
        let fits =
            |known: &str| known.strip_suffix('*').map_or(known == self.name, |start| self.name.starts_with(start));
        let is_blocked = |plugin| self.name == "-p" && among(HARMLESS_TO_BLOCK, plugin);
        HARMLESS.split_whitespace().any(fits) || self.value.strip_prefix("no:").is_some_and(is_blocked)
    }
}

/// `is_path` tells the value of an unknown option from a path that follows an unknown flag.
pub fn parse(words: Vec<String>, is_path: impl Fn(&str) -> bool) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut add = |name: &str, value: &str| arguments.push(Argument { name: name.to_owned(), value: value.to_owned() });
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next() {
        if word.starts_with("--") {
            let is_value =
                |next: &String| !next.starts_with(['-', '@']) && (among(LONG_WITH_VALUE, &word) || !is_path(next));
            match word.split_once('=') {
                Some((name, value)) => add(name, value),
                None => add(&word, &words.next_if(is_value).unwrap_or_default()),
            }
        } else if let Some(letters) = word.strip_prefix('-') {
            for (at, letter) in letters.char_indices() {
                if !SHORT_WITH_VALUE.contains(letter) {
                    add(&format!("-{letter}"), "");
                    continue;
                }
                let attached = Some(letters[at + 1..].trim_start_matches('=')).filter(|value| !value.is_empty());
                add(&format!("-{letter}"), &attached.map(str::to_owned).or_else(|| words.next()).unwrap_or_default());
                break;
            }
        } else {
            add("", &word);
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealed(line: &str) -> Vec<String> {
        let arguments = parse(shlex::split(line).unwrap(), |word| word.starts_with("tests"));
        let kept = arguments.into_iter().filter(|argument| !argument.is_harmless());
        kept.map(|argument| format!("{}:{}", argument.name, argument.value)).collect()
    }

    #[test]
    fn reporting_options_are_left_out_with_their_values() {
        assert_eq!(sealed("-ra -vv --tb short --cov tests -n auto -p no:cacheprovider --durations=3"), [""; 0]);
    }

    #[test]
    fn nothing_hides_behind_a_harmless_option() {
        assert_eq!(
            sealed("-qk 'not a' --strict-markers tests/a.py -vpx --co"),
            ["-k:not a", ":tests/a.py", "-p:x", "--co:"]
        );
    }
}
