//! What decides whether a Go file is built: its `//go:build` line and the suffix of its name.

use crate::paths;
use crate::seal::among;

const SYSTEMS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 solaris \
    wasip1 windows zos";
const PROCESSORS: &str = "386 amd64 amd64p32 arm armbe arm64 arm64be loong64 mips mipsle mips64 mips64le mips64p32 \
    mips64p32le ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm";

/// The whole constraint of `file` in one spelling, given the comments above its package clause.
pub fn of(file: &str, header: &[&str]) -> Option<String> {
    let argument = |line: &str, keyword: &str| {
        let rest = line.strip_prefix(keyword).filter(|rest| rest.starts_with([' ', '\t']));
        rest.map(str::to_owned)
    };
    let mut terms: Vec<String> = header.iter().filter_map(|line| argument(line, "//go:build")).collect();
    if terms.is_empty() {
        let old = header.iter().filter_map(|line| argument(line.strip_prefix("//")?.trim_start(), "+build"));
        terms.extend(old.map(|line| line.split_whitespace().collect::<Vec<_>>().join("||").replace(',', "&&")));
    }
    terms.extend(suffixes(file).into_iter().map(str::to_owned));
    let whole = terms.iter().map(|term| format!("({term})")).collect::<Vec<_>>().join("&&");
    (!terms.is_empty()).then(|| respell(&whole))
}

/// The operating system and processor that the name of `file` restricts it to.
fn suffixes(file: &str) -> Vec<&str> {
    let stem = paths::file_name(file).split('.').next().unwrap_or("");
    let words: Vec<&str> = stem.strip_suffix("_test").unwrap_or(stem).split('_').skip(1).collect();
    match words[..] {
        [.., system, processor] if among(SYSTEMS, system) && among(PROCESSORS, processor) => vec![system, processor],
        [.., last] if among(SYSTEMS, last) || among(PROCESSORS, last) => vec![last],
        _ => Vec::new(),
    }
}

/// The expression with single spaces and no needless parentheses.
fn respell(expression: &str) -> String {
    let compact: String = expression.split_whitespace().collect();
    // The limit keeps the recursion shallow; Go itself refuses far shorter lines.
    if compact.len() > 4096 { compact } else { print(&compact, 0) }
}

/// `context` is how tightly the surrounding operator binds.
fn print(expression: &str, context: usize) -> String {
    for (binding, operator) in ["||", "&&"].into_iter().enumerate() {
        let operands = split_outside_parentheses(expression, operator);
        if operands.len() > 1 {
            let printed: Vec<String> = operands.into_iter().map(|operand| print(operand, binding)).collect();
            let joined = printed.join(&format!(" {operator} "));
            return if binding < context { format!("({joined})") } else { joined };
        }
    }
    if let Some(negated) = expression.strip_prefix('!') {
        return format!("!{}", print(negated, 2));
    }
    let inner = expression.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inner.map_or_else(|| expression.to_owned(), |inner| print(inner, context))
}

fn split_outside_parentheses<'a>(expression: &'a str, operator: &str) -> Vec<&'a str> {
    let (mut operands, mut start, mut depth) = (Vec::new(), 0, 0_i32);
    for (at, c) in expression.char_indices() {
        depth += i32::from(c == '(') - i32::from(c == ')');
        if depth == 0 && at >= start && expression[at..].starts_with(operator) {
            operands.push(&expression[start..at]);
            start = at + operator.len();
        }
    }
    operands.push(&expression[start..]);
    operands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_new_lines_agree() {
        let expected = Some("(a && !b || c) && d".to_owned());
        assert_eq!(of("x_test.go", &["// +build a,!b c", "// +build d"]), expected);
        assert_eq!(of("x_test.go", &["//go:build ((a&&!b) || c)  && (d)", "// +build other"]), expected);
    }

    #[test]
    fn only_a_suffix_after_an_underscore_counts() {
        assert_eq!(of("a/x_linux_arm64_test.go", &[]).as_deref(), Some("linux && arm64"));
        assert_eq!(of("linux_test.go", &["// go:build spaced", "//go:builder"]), None);
    }
}
