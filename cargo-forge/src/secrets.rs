//! Recognising keys and the files that hold them. No report ever repeats one.

use crate::paths;
use regex::Regex;
use std::sync::LazyLock;

const STARTS: [&str; 12] =
    ["AKIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk-", "sk_live_", "AIza", "npm_", "-----BEGIN"];

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"AKIA[0-9A-Z]{16}",
        r"(?:gh[pos]_|npm_)[A-Za-z0-9]{36,}",
        r"github_pat_[A-Za-z0-9_]{50,}",
        r"glpat-[A-Za-z0-9_-]{20,}",
        r"xox[abps]-[A-Za-z0-9-]{24,}",
        r"sk-[A-Za-z0-9_-]{40,}",
        r"sk_live_[A-Za-z0-9]{24,}",
        r"AIza[A-Za-z0-9_-]{35}",
        // In a diff, each line of a private key follows a sign.
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|\r?\n)[- \t+]*[A-Za-z0-9+/=]{40,}(?:(?:\\n|\r?\n)[- \t+]*[A-Za-z0-9+/=]{16,})*",
    ];
    Regex::new(&format!("(?-u)(?:\\b|-----)?(?:{})", forms.join("|"))).expect("the pattern is a literal")
});

fn may_hold_a_key(text: &str) -> bool {
    STARTS.iter().any(|start| text.contains(start))
}

pub fn keys(text: &str) -> Vec<regex::Match<'_>> {
    if may_hold_a_key(text) { KEY.find_iter(text).collect() } else { Vec::new() }
}

/// `text` with each key replaced, on the same lines.
pub fn masked(text: &str) -> String {
    let mask = |key: &regex::Captures<'_>| format!("[a key]{}", "\n".repeat(key[0].matches('\n').count()));
    if may_hold_a_key(text) { KEY.replace_all(text, mask).into_owned() } else { text.to_owned() }
}

/// What the names of variables and options that hold credentials have in them.
const SECRET_NAME: &str = "(?i:key|token|secret|passw|passphrase|credential|auth(?:orization)?(?:\\b|_))";

/// The words of a command line without keys, passwords in URLs, and the values of secret options and variables.
pub fn masked_arguments(words: &[String]) -> Vec<String> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let value = r#"(?:"[^"]*"|'[^']*'|(?:(?i:bearer|basic|token) +)?\S+)"#;
        let assigned = format!(r#"({SECRET_NAME}[\w-]*["']?(?:=|: +)|(?:^|\s)--?[\w-]*{SECRET_NAME}[\w-]* +){value}"#);
        [SECRET_NAME, &assigned, r"(://)[^/\s]+@"].map(|it| Regex::new(it).expect("the pattern is a literal"))
    });
    let [name, assigned, login] = &*PATTERNS;
    let variables = std::env::vars_os().filter_map(|(key, it)| Some((key.into_string().ok()?, it.into_string().ok()?)));
    let variables: Vec<_> = variables.filter(|(key, value)| name.is_match(key) && value.trim().len() >= 8).collect();
    let is_secret_option = |word: &str| word.starts_with('-') && !word.contains(['=', ' ']) && name.is_match(word);
    let mask = |(index, word): (usize, &String)| {
        if index > 0 && is_secret_option(&words[index - 1]) {
            return "[hidden]".to_owned();
        }
        let word = variables.iter().fold(masked(word), |word, (_, value)| word.replace(value.trim(), "[hidden]"));
        login.replace_all(&assigned.replace_all(&word, "${1}[hidden]"), "${1}[hidden]@").into_owned()
    };
    words.iter().enumerate().map(mask).collect()
}

/// Masks the keys in every string of `value`.
pub fn mask_json(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(text) => *text = masked(text),
        serde_json::Value::Array(items) => items.iter_mut().for_each(mask_json),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
}

/// Whether a file of this name usually holds credentials.
pub fn looks_secret(path: &str) -> bool {
    let is_secret = |step: &str| {
        let step = step.to_lowercase();
        let stem = step.trim_start_matches('.').split('.').next().unwrap_or("");
        let is_for_tests = ["test", "example", "sample"].iter().any(|word| step.contains(word));
        let is_settings = step.starts_with(".env") || step.ends_with(".env");
        (is_settings && !is_for_tests)
            || ["secret", "secrets", "credentials", "netrc", "npmrc", "pypirc", "id_rsa", "id_ed25519"].contains(&stem)
            || ["pem", "key", "p12", "pfx", "jks", "tfstate", "tfvars"].contains(&paths::extension(&step))
    };
    path.split('/').any(is_secret)
}

#[cfg(test)]
mod tests {
    use super::{looks_secret, masked_arguments};

    #[test]
    fn a_logged_command_line_has_no_credentials() {
        for line in [
            "deploy|--api-key|hunter2",
            "deploy|--password=hunter2",
            "sh|-c|DB_PASSWORD='a hunter2' pytest --token hunter2",
            "curl|-H|Authorization: Bearer hunter2",
            "git|clone|https://me:hunter2@example.com/a.git",
        ] {
            let shown = masked_arguments(&Vec::from_iter(line.split('|').map(str::to_owned))).join("|");
            assert!(!shown.contains("hunter2") && shown.contains("[hidden]"), "{shown}");
        }
        let plain = ["pytest", "tests/test_token.py::test_key", "--author", "me"].map(str::to_owned);
        assert_eq!(masked_arguments(&plain), plain);
    }

    #[test]
    fn credentials_are_told_from_settings_for_tests() {
        for path in [".env", "web/.env.production", "config/master.key", "secrets/db.yml", ".npmrc", "prod.env"] {
            assert!(looks_secret(path), "{path}");
        }
        for path in [".env.test", ".env.example", "src/_version.py", "dist/keyboard.js", "environment.yml"] {
            assert!(!looks_secret(path), "{path}");
        }
    }
}
