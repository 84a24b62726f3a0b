//! Reads string and number literals into one form, whatever their language and notation.

use super::{Source, is_function, is_name};
use crate::syntax::named_children;
use tree_sitter::Node;

pub(super) const CONSTRUCTORS: [&str; 12] =
    ["vec!", "new", "from", "into", "to_string", "to_owned", "to_vec", "freeze", "set", "frozenset", "dict", "bytes"];

/// A string's content or a number in decimal without its sign.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Literal {
    Text(String),
    Number(String),
}

impl Literal {
    /// A number if `token` is written as one, and otherwise text.
    pub fn of_token(token: &str) -> Self {
        let is_a_number =
            token.ends_with(|c: char| c.is_ascii_digit()) && token.parse::<f64>().is_ok() && token.len() < 20;
        if is_a_number { Self::Number(number(token)) } else { Self::Text(token.to_owned()) }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    pub fn as_str(&self) -> &str {
        let (Self::Text(text) | Self::Number(text)) = self;
        text
    }
}

impl std::fmt::Display for Literal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => write!(f, "\"{}\"", text.chars().take(60).collect::<String>().replace('\n', "\\n")),
            Self::Number(number) => f.write_str(number),
        }
    }
}

fn number(written: &str) -> String {
    let digits = written.replace('_', "").to_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let value = match radix {
        Some((rest, radix)) => u128::from_str_radix(rest.split(['u', 'i', 'n']).next().unwrap_or(""), radix)
            .ok()
            .map(|value| value.to_string()),
        None => {
            let plain = digits.split(['u', 'i', 'f', 'n']).next().unwrap_or("");
            plain
                .parse::<u128>()
                .map(|value| value.to_string())
                .or_else(|_| plain.parse::<f64>().map(|value| value.to_string()))
                .ok()
        }
    };
    value.unwrap_or(digits)
}

/// Undoes the escapes that all five languages share.
fn unescaped(text: &str) -> String {
    let plain = |piece: &str| {
        let escapes = [("\\n", "\n"), ("\\t", "\t"), ("\\r", "\r"), ("\\\"", "\""), ("\\'", "'")];
        escapes.iter().fold(piece.to_owned(), |text, (written, meant)| text.replace(written, meant))
    };
    if text.contains('\\') { text.split("\\\\").map(plain).collect::<Vec<_>>().join("\\") } else { text.to_owned() }
}

impl Source<'_> {
    pub fn literal(&self, node: Node<'_>) -> Option<Literal> {
        match node.kind() {
            _ if !node.is_named() => None,
            "integer" | "float" | "number" | "int_literal" | "float_literal" | "integer_literal" => {
                Some(Literal::Number(number(self.of(node))))
            }
            "bare_string" | "heredoc_content" => Some(Literal::Text(self.of(node).to_owned())),
            "regex" if !is_interpolated(node) => {
                Some(Literal::Text(self.of(node).strip_prefix('/')?.rsplit_once('/')?.0.to_owned()))
            }
            "simple_symbol" => Some(Literal::Text(self.of(node).strip_prefix(':')?.to_owned())),
            "string"
            | "template_string"
            | "string_literal"
            | "raw_string_literal"
            | "interpreted_string_literal"
            | "char_literal"
            | "rune_literal"
                if !is_interpolated(node) =>
            {
                let quoted = self
                    .of(node)
                    .trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '#')
                    .trim_end_matches('#');
                let quote = ["\"\"\"", "'''", "\"", "'", "`"]
                    .into_iter()
                    .find(|quote| quoted.len() >= 2 * quote.len() && quoted.starts_with(quote))?;
                let content = quoted.get(quote.len()..quoted.len() - quote.len())?;
                let is_raw =
                    node.kind() == "raw_string_literal" || self.of(node).trim_start_matches('b').starts_with('r');
                Some(Literal::Text(if is_raw { content.to_owned() } else { unescaped(content) }))
            }
            _ => None,
        }
    }

    /// The text of a string literal.
    pub fn string(&self, node: Node<'_>) -> Option<String> {
        match self.literal(node)? {
            Literal::Text(text) => Some(text),
            Literal::Number(_) => None,
        }
    }

    /// Every literal at or below `node`.
    pub fn literals(&self, node: Node<'_>) -> Vec<Literal> {
        match self.literal(node) {
            Some(literal) => vec![literal],
            None => named_children(node).flat_map(|child| self.literals(child)).collect(),
        }
    }

    /// Whether it is made of literals, collections and constructors alone.
    pub fn is_written_out(&self, node: Node<'_>) -> bool {
        let Some(callee) = self.callee(node) else {
            let is_fixed = |child: Node<'_>| is_label(child, node) || self.is_written_out(child);
            return self.literal(node).is_some()
                || (!is_name(node) && !is_function(node) && named_children(node).all(is_fixed));
        };
        let callee = if node.kind() == "new_expression" { callee.trim_start_matches("new") } else { &callee };
        let name = callee.rsplit(['.', ':']).next().unwrap_or("");
        let is_type = name.starts_with(char::is_uppercase) && !name.starts_with("Err") && !name.ends_with("Error");
        let is_on_a_variable = callee.contains('.') && callee.starts_with(|c: char| c.is_lowercase() || c == '@');
        (is_type || CONSTRUCTORS.contains(&name))
            && !is_on_a_variable
            && super::arguments(node).into_iter().all(|argument| self.is_written_out(argument))
    }
}

/// A name that labels a value, and is not one itself: a keyword argument, a key, a pattern's type.
pub(super) fn is_label(child: Node<'_>, parent: Node<'_>) -> bool {
    super::field(parent, &["name", "type"]) == Some(child)
        || (parent.kind() == "keyed_element" && parent.named_child(0) == Some(child))
}

pub fn is_interpolated(node: Node<'_>) -> bool {
    named_children(node).any(|child| matches!(child.kind(), "interpolation" | "template_substitution"))
}
