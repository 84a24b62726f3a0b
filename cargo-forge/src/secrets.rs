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
    use super::looks_secret;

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
