use super::{Source, TokenKind};

const HARMLESS_DIRECTIVES: [&str; 4] = ["rerun-if-", "rustc-check-cfg=", "warning=", "rustc-env="];

impl Source {
    /// Whether, as a build script, it can do no more than read its environment and give cargo harmless directives.
    pub fn is_inert_build_script(&self) -> bool {
        (0..self.tokens.len()).filter(|at| self.tokens[*at].kind == TokenKind::Word).all(|at| {
            match (self.at(at), self.at(at + 1)) {
                ("unsafe" | "extern" | "mod", _) => false,
                ("std", "::") => self.at(at + 2) == "env",
                (word, "::") => matches!(word, "env" | "String"),
                ("println", "!") => self.string(at + 3).is_some_and(|line| is_harmless_directive(&line)),
                (word, "!") => matches!(word, "env" | "option_env" | "format" | "cfg" | "if") || self.at(at + 2) == "=",
                ("use", _) => self.at(at + 2) == "::",
                _ => true,
            }
        })
    }
}

fn is_harmless_directive(line: &str) -> bool {
    let directive = line.strip_prefix("cargo:").unwrap_or("").trim_start_matches(':');
    let sets_cargos_own = directive.starts_with("rustc-env=CARGO") || directive.starts_with("rustc-env={");
    HARMLESS_DIRECTIVES.iter().any(|known| directive.starts_with(known)) && !sets_cargos_own && !line.contains('\n')
}
