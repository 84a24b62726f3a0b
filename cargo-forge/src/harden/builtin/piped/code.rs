//! Writes a program out as statements. Python's and JavaScript's workers run the very text that a test gets.

use super::Language;
use super::catalog::{Catalog, Form, ONE, Operation, REST, Ty};
use crate::harden::builtin::runs::runs;
use forge_search::program::{Call, Node};
use std::collections::BTreeSet;
use std::fmt::Write;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Person,
    /// It is told which operation is running, and gets the last result.
    Worker,
}

pub struct Code<'a> {
    catalog: &'a Catalog,
    language: Language,
    reader: Reader,
    pub lines: Vec<String>,
    pub imports: BTreeSet<String>,
    variables: usize,
}

/// What becomes of a statement's result.
enum Use<'a> {
    Bound(&'a str),
    Step,
    Last,
}

/// `template` with `arguments` in its places. One that is empty stands for none.
pub fn fill(template: &str, arguments: Vec<String>) -> String {
    let (mut text, mut arguments) = (String::new(), arguments.into_iter());
    for char in template.chars() {
        match char {
            ONE => text.extend(arguments.next()),
            REST => text += &Vec::from_iter(arguments.by_ref().filter(|it| !it.is_empty())).join(", "),
            _ => text.push(char),
        }
    }
    text
}

impl<'a> Code<'a> {
    pub fn of(catalog: &'a Catalog, language: Language, reader: Reader, program: &Call) -> Self {
        let mut code = Self { catalog, language, reader, lines: Vec::new(), imports: BTreeSet::new(), variables: 0 };
        let text = code.expression(program, None);
        code.statement(program.op, &text, &Use::Last);
        code
    }

    fn expression(&mut self, call: &Call, receiver: Option<&str>) -> String {
        let operation = &self.catalog.operations[call.op];
        self.imports.extend(operation.imports.iter().cloned());
        let mut arguments = Vec::from_iter(receiver.map(str::to_owned));
        for (index, node) in call.args.iter().enumerate() {
            let is_a_receiver =
                arguments.is_empty() && operation.form != Form::Value && operation.template.starts_with(ONE);
            let text = match node {
                Node::Call(inner) if self.repeats_a_key(inner, &call.args[..index]) => String::new(),
                Node::Call(inner) => self.value(inner, is_a_receiver && operation.form != Form::Entry),
                _ => {
                    let ty = operation.param(arguments.len());
                    literal(self.language, self.reader, node, ty, &mut self.imports)
                }
            };
            arguments.push(text);
        }
        fill(&operation.template, arguments)
    }

    fn repeats_a_key(&self, entry: &Call, before: &[Node]) -> bool {
        let operations = &self.catalog.operations;
        let has_its_key = |other: &Call| {
            operations[other.op].template == operations[entry.op].template
                && other.args.split_last().map(|it| it.1) == entry.args.split_last().map(|it| it.1)
        };
        operations[entry.op].form == Form::Entry
            && before.iter().any(|node| matches!(node, Node::Call(other) if has_its_key(other)))
    }

    fn value(&mut self, call: &Call, needs_a_name: bool) -> String {
        let text = self.expression(call, None);
        if !needs_a_name && call.steps.is_empty() && self.catalog.operations[call.op].form != Form::Call {
            return text;
        }
        self.variables += 1;
        let name = if self.variables == 1 { "value".to_owned() } else { format!("value{}", self.variables) };
        self.statement(call.op, &text, &Use::Bound(&name));
        // A function that gave an object in its trial may give nothing for other arguments.
        if self.reader == Reader::Worker && self.catalog.operations[call.op].function.is_some() {
            self.lines.push(match self.language {
                Language::Python => format!("assert {name} is not None"),
                _ => format!("if (typeof {name} !== \"object\" || !{name}) throw null;"),
            });
        }
        for step in &call.steps {
            let start = self.lines.len();
            let text = self.expression(step, Some(&name));
            self.statement(step.op, &text, &Use::Step);
            if step.times > 1 {
                self.repeat(start, step.times);
            }
        }
        name
    }

    fn repeat(&mut self, start: usize, times: u32) {
        let (opening, closing) = match self.language {
            Language::Go => (format!("for i := 0; i < {times}; i++ {{"), Some("}")),
            Language::Python => (format!("for _ in range({times}):"), None),
            Language::JavaScript => (format!("for (let i = 0; i < {times}; i++) {{"), Some("}")),
        };
        self.lines[start..].iter_mut().for_each(|line| line.insert_str(0, self.language.indent()));
        self.lines.insert(start, opening);
        self.lines.extend(closing.map(str::to_owned));
    }

    fn statement(&mut self, op: usize, text: &str, result: &Use<'_>) {
        let operation = &self.catalog.operations[op];
        let is_returned = self.reader == Reader::Worker && operation.form == Form::Call;
        let statement = match (self.language, result) {
            (Language::Go, _) => go_statement(operation, text, result),
            (Language::Python, Use::Bound(name)) => format!("{name} = {text}"),
            (Language::Python, Use::Last) if is_returned => format!("_ = {text}"),
            (Language::Python, _) => text.to_owned(),
            (Language::JavaScript, Use::Bound(name)) => format!("const {name} = {text};"),
            (Language::JavaScript, Use::Last) if is_returned => format!("return {text};"),
            (Language::JavaScript, _) => format!("{text};"),
        };
        match (self.reader, self.language) {
            (Reader::Person, _) => self.lines.extend(statement.lines().map(str::to_owned)),
            (Reader::Worker, Language::Python) => self.lines.push(format!("_at = {op}; {statement}")),
            (Reader::Worker, _) => self.lines.push(format!("_forge.at = {op}; {statement}")),
        }
    }
}

/// A test ends quietly at an error, since that is one way to fix its bug.
fn go_statement(operation: &Operation, text: &str, result: &Use<'_>) -> String {
    let mut names = vec!["_"; operation.results];
    let checks = operation.can_fail && !matches!(result, Use::Last);
    if let Some(last) = names.last_mut().filter(|_| checks) {
        *last = "err";
    }
    match result {
        Use::Bound(name) => {
            let others: String = names.iter().skip(1).map(|other| format!(", {other}")).collect();
            format!("{name}{others} := {text}{}", if checks { "\nif err != nil {\n\treturn\n}" } else { "" })
        }
        _ if checks => format!("if {} := {text}; err != nil {{\n\treturn\n}}", names.join(", ")),
        _ if names.is_empty() => text.to_owned(),
        _ => format!("{} = {text}", names.join(", ")),
    }
}

impl Language {
    pub(super) fn indent(self) -> &'static str {
        match self {
            Self::Go => "\t",
            Self::Python => "    ",
            Self::JavaScript => "  ",
        }
    }

    /// `lines` as a block that is `depth` levels in.
    pub(super) fn block(self, lines: &[String], depth: usize) -> String {
        lines.iter().map(|line| format!("{}{line}\n", self.indent().repeat(depth))).collect()
    }
}

pub fn literal(language: Language, reader: Reader, node: &Node, ty: &Ty, imports: &mut BTreeSet<String>) -> String {
    match (node, language) {
        (Node::Int(value), Language::Python) if *ty == Ty::Bool => if *value == 0 { "False" } else { "True" }.into(),
        (Node::Int(value), _) if *ty == Ty::Bool => (*value != 0).to_string(),
        (Node::Int(value), _) => value.to_string(),
        (Node::Float(value), _) => float(language, *value, ty, imports),
        (Node::Text(text), _) if reader == Reader::Worker => quoted(language, text),
        (Node::Text(text), _) => {
            let chars = Vec::from_iter(text.chars());
            let runs =
                runs(&chars).into_iter().map(|(unit, count)| (quoted(language, &String::from_iter(unit)), count));
            joined(language, runs, imports).unwrap_or_else(|| quoted(language, ""))
        }
        (Node::Bytes(bytes), Language::JavaScript) => format!("Buffer.from({bytes:?})"),
        (Node::Bytes(bytes), _) => {
            let prefix = if language == Language::Python { "b" } else { "" };
            let quote = |unit: &[u8]| format!("{prefix}\"{}\"", unit.escape_ascii().to_string().replace("\\'", "'"));
            let stretches = if reader == Reader::Worker { vec![(&bytes[..], 1)] } else { runs(bytes) };
            let text = joined(language, stretches.into_iter().map(|(unit, count)| (quote(unit), count)), imports);
            let text = text.unwrap_or_else(|| quote(&[]));
            if language == Language::Go { format!("[]byte({text})") } else { text }
        }
        (Node::Call(_), _) => String::new(),
    }
}

fn joined(
    language: Language,
    runs: impl Iterator<Item = (String, usize)>,
    imports: &mut BTreeSet<String>,
) -> Option<String> {
    let part = |(unit, count): (String, usize)| match language {
        _ if count == 1 => unit,
        Language::Go => {
            imports.insert("strings".into());
            format!("strings.Repeat({unit}, {count})")
        }
        Language::Python => format!("{unit} * {count}"),
        Language::JavaScript => format!("{unit}.repeat({count})"),
    };
    runs.map(part).reduce(|left, right| format!("{left} + {right}"))
}

fn float(language: Language, value: f64, ty: &Ty, imports: &mut BTreeSet<String>) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match language {
        _ if value.is_finite() && *ty == Ty::Float(32) => format!("{:?}", value as f32),
        _ if value.is_finite() => format!("{value:?}"),
        Language::Python => format!("float(\"{}\")", value.to_string().to_lowercase()),
        Language::JavaScript => {
            if value.is_nan() {
                "NaN".into()
            } else {
                format!("{sign}Infinity")
            }
        }
        Language::Go => {
            imports.insert("math".into());
            let text = if value.is_nan() { "math.NaN()".into() } else { format!("math.Inf({sign}1)") };
            if *ty == Ty::Float(32) { format!("float32({text})") } else { text }
        }
    }
}

pub fn quoted(language: Language, text: &str) -> String {
    let mut out = String::from('"');
    for char in text.chars() {
        let _ = match (char, u32::from(char)) {
            ('"' | '\\' | '\n' | '\r' | '\t', _) => write!(out, "{}", char.escape_default()),
            (' '..='~' | 'À'..='ÿ', _) => out.write_char(char),
            (_, code @ ..0x80) => write!(out, "\\x{code:02x}"),
            (_, code @ ..0x1_0000) => write!(out, "\\u{code:04x}"),
            (_, code) if language == Language::JavaScript => write!(out, "\\u{{{code:x}}}"),
            (_, code) => write!(out, "\\U{code:08x}"),
        };
    }
    out + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(language: Language, node: &Node, ty: &Ty) -> String {
        literal(language, Reader::Person, node, ty, &mut BTreeSet::new())
    }

    #[test]
    fn text_stays_text_in_each_language() {
        let text = Node::Text(format!("\"\\\n{ONE}${{a}}é\u{2028}😀{}", "ab".repeat(20)));
        let start = r#""\"\\\n\x01${a}é\u2028"#;
        assert_eq!(spelled(Language::Python, &text, &Ty::Text), format!(r#"{start}\U0001f600" + "ab" * 20"#));
        assert_eq!(
            spelled(Language::JavaScript, &text, &Ty::Text),
            format!(r#"{start}\u{{1f600}}" + "ab".repeat(20)"#)
        );
        assert_eq!(spelled(Language::Go, &Node::Bytes(b"'\\'\xff".into()), &Ty::Bytes), r#"[]byte("'\\'\xff")"#);
        assert_eq!(spelled(Language::Go, &Node::Float(f64::NEG_INFINITY), &Ty::Float(32)), "float32(math.Inf(-1))");
    }
}
