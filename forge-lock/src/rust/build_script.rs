use super::{Source, TokenKind};

const HARMLESS_DIRECTIVES: [&str; 3] = ["rerun-if-", "rustc-check-cfg=", "warning="];
/// Cargo passes `rustc-env` on to the tests, where a name such as `INSTA_FORCE_PASS` decides what passes.
const BUILD_FACTS: &str = "BUILD BUILT GIT COMMIT REVISION VERSION TARGET HOST PROFILE TRIPLE ARCH DATE TIMESTAMP";
const TOOL_PREFIXES: [&str; 4] = ["CARGO", "RUST", "FORGE", "LD_"];
/// None of these can make a line break out of text that has none.
const PLAIN_METHODS: &str = "unwrap unwrap_or unwrap_or_default unwrap_or_else expect ok is_ok is_err is_some is_none \
    as_str as_deref to_owned to_string into trim contains starts_with ends_with to_lowercase to_uppercase";

impl Source {
    /// Whether, as a build script, it can do no more than read its environment and give cargo harmless directives.
    pub fn is_inert_build_script(&self) -> bool {
        let fills_in = |at: usize| self.at(at) == "println" && self.at(at + 3).contains('{');
        let mut tokens = 0..self.tokens.len();
        tokens.clone().all(|at| self.has_no_effect(at))
            && (!tokens.clone().any(fills_in) || tokens.all(|at| self.makes_no_line_break(at)))
    }

    fn has_no_effect(&self, at: usize) -> bool {
        match (self.at(at), self.at(at + 1)) {
            _ if self.tokens[at].kind != TokenKind::Word => true,
            ("unsafe" | "extern" | "mod", _) => false,
            ("std", "::") => self.at(at + 2) == "env",
            (word, "::") => matches!(word, "env" | "String"),
            ("println", "!") => self.string(at + 3).is_some_and(|line| is_harmless_directive(&line)),
            (word, "!") => matches!(word, "env" | "option_env" | "format" | "cfg" | "if") || self.at(at + 2) == "=",
            ("use", _) => self.at(at + 2) == "::",
            _ => true,
        }
    }

    /// After a line break, what fills a directive's `{}` would be a directive of its own.
    fn makes_no_line_break(&self, at: usize) -> bool {
        let (word, next) = (self.at(at), self.at(at + 1));
        match self.tokens[at].kind {
            TokenKind::Literal => false,
            TokenKind::Text => self.string(at).is_some_and(|text| !text.contains(char::is_control)),
            _ => match (word, next) {
                ("as" | "char", _) => false,
                (".", method) => PLAIN_METHODS.split_whitespace().any(|plain| plain == method),
                ("String", "::") => matches!(self.at(at + 2), "new" | "from"),
                ("env", "::") | ("env" | "option_env", "!") => {
                    let reads = next == "!" || matches!(self.at(at + 2), "var" | "var_os");
                    reads && self.string(at + 3 + usize::from(next == "::")).is_some_and(|name| !is_free_text(&name))
                }
                _ => true,
            },
        }
    }
}

/// Whoever edits the manifest can put anything in it.
fn is_free_text(variable: &str) -> bool {
    let field = variable.strip_prefix("CARGO_PKG_").or(variable.strip_prefix("CARGO_MANIFEST_"));
    variable.starts_with("DEP_") || field.is_some_and(|field| !field.starts_with("VERSION") && field != "NAME")
}

fn is_harmless_directive(line: &str) -> bool {
    let directive = line.strip_prefix("cargo:").unwrap_or("").trim_start_matches(':');
    let variable = directive.strip_prefix("rustc-env=").and_then(|rest| rest.split_once('='));
    let is_known = HARMLESS_DIRECTIVES.iter().any(|known| directive.starts_with(known));
    (is_known || variable.is_some_and(|(name, _)| names_a_build_fact(name))) && !line.contains('\n')
}

fn names_a_build_fact(name: &str) -> bool {
    name.split('_').any(|word| BUILD_FACTS.split(' ').any(|fact| fact == word))
        && !name.contains('{')
        && !TOOL_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}
