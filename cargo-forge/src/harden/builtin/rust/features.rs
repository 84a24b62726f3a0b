//! The features that a library is searched with: those that the configured arguments of `cargo test` turn on.

use std::collections::{BTreeMap, BTreeSet};

/// Each feature of a package, with what it turns on.
type Declared = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Features {
    pub without_defaults: bool,
    pub named: BTreeSet<String>,
    /// The fewest of `named` that, with the default ones, bring all the others.
    pub extra: Vec<String>,
}

impl Features {
    pub fn chosen(args: &[String], package: &str, declared: &Declared) -> Self {
        let (mut features, mut args) = (Self::default(), args.iter().take_while(|arg| *arg != "--"));
        while let Some(arg) = args.next() {
            let list = match &**arg {
                "--features" | "-F" => args.next().map(String::as_str),
                _ => ["--features=", "-F=", "-F"].iter().find_map(|flag| arg.strip_prefix(flag)),
            };
            let names = list.unwrap_or_default().split([',', ' ']);
            let names = names.map(|name| name.strip_prefix(&format!("{package}/")).unwrap_or(name));
            features.named.extend(names.filter(|name| declared.contains_key(*name)).map(str::to_owned));
            features.named.extend(declared.keys().filter(|_| arg == "--all-features").cloned());
            features.without_defaults |= arg == "--no-default-features";
        }
        let mut covered = implied("default", declared);
        let mut widest_first = Vec::from_iter(features.named.iter().map(|name| (name, implied(name, declared))));
        widest_first.sort_by_key(|(_, implied)| std::cmp::Reverse(implied.len()));
        for (name, implied) in widest_first {
            features.extra.extend((!covered.contains(&**name)).then(|| name.clone()));
            covered.extend(implied);
        }
        features
    }
}

/// `feature`, and all that it turns on.
fn implied<'a>(feature: &'a str, declared: &'a Declared) -> BTreeSet<&'a str> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![feature]);
    while let Some(name) = pending.pop() {
        if found.insert(name) {
            pending.extend(declared.get(name).into_iter().flatten().map(String::as_str));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(args: &[&str]) -> Features {
        let declared = [("default", "std"), ("std", ""), ("hex", ""), ("full", "hex std"), ("zip", "dep:zip")];
        let declared =
            declared.map(|(name, others)| (name.into(), others.split_whitespace().map(Into::into).collect()));
        Features::chosen(&Vec::from_iter(args.iter().map(|arg| arg.to_string())), "own", &declared.into())
    }

    #[test]
    fn every_spelling_of_the_flag_counts() {
        for args in [
            &["--release", "--features", "hex zip"][..],
            &["--features=own/hex,zip,other/std,unknown"],
            &["-Fhex", "-F", "zip", "--", "--features=std"],
        ] {
            assert_eq!(Vec::from_iter(chosen(args).named), ["hex", "zip"], "{args:?}");
        }
        assert!(chosen(&["--no-default-features"]).without_defaults);
        assert_eq!(chosen(&[]), Features::default());
    }

    #[test]
    fn what_another_feature_brings_is_not_extra() {
        assert_eq!(chosen(&["--all-features"]).extra, ["full", "zip"]);
        assert_eq!(chosen(&["--no-default-features", "-Fstd"]).extra, [""; 0]);
    }
}
