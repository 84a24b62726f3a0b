use crate::config::Config;
use crate::error::Result;
use crate::paths;
use crate::tree::{Tree, compile_glob};
use globset::GlobMatcher;
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Test,
    Implementation,
}

/// The user's corrections to the line between test code, which is sealed, and the implementation, which never is.
pub struct Boundary {
    rules: Vec<(GlobMatcher, Side)>,
}

impl Boundary {
    pub fn of(tree: &Tree) -> Result<Arc<Self>> {
        tree.memo("boundary", |tree| {
            let config = Config::load(tree)?;
            let test_side = config.seal.test_side.iter().map(|glob| (glob, Side::Test));
            let globs = test_side.chain(config.seal.implementation.iter().map(|glob| (glob, Side::Implementation)));
            let rules = globs.map(|(glob, side)| Ok((compile_glob(glob.trim_end_matches('/'))?, side)));
            Ok(Self { rules: rules.collect::<Result<_>>()? })
        })
    }

    /// The side that config puts `path` on. Where it is silent, the language's conventions decide.
    pub fn side(&self, path: &str) -> Option<Side> {
        let rule = self.rules.iter().find(|(glob, _)| paths::ancestors(path).any(|path| glob.is_match(path)));
        rule.map(|(_, side)| *side)
    }
}
