//! Spells a program as statements.

use super::literal;
use crate::harden::builtin::rust::api::Ty;
use crate::harden::builtin::rust::catalog::{self, Operation, Param, Role, Wrapper};
use forge_search::plan::{Pass, Shape};
use forge_search::program::{Call, Node};
use regex::{Captures, Regex};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// A path up to its first type, trait or constant.
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b(?:[a-z_][\w#]*::)+([A-Z]\w*)").expect("it is a literal"));

/// Names that an import must not hide.
const TAKEN: &str = "Ok Err Some None Option Result Vec String Box Default Clone From Into Iterator Drop Send Sync \
    Duration Command Layout System GlobalAlloc Ordering AtomicUsize RecvTimeoutError Capped";

/// What the tests of one file import.
#[derive(Default)]
pub struct Imports {
    /// Paths, by their last name.
    pub named: BTreeMap<String, String>,
    /// Traits whose names are taken.
    pub unnamed: BTreeSet<String>,
}

struct Expression {
    code: String,
    /// How it holds its value: `Owned`, or as a reference.
    holds: Pass,
    /// It needs brackets as an operand.
    loose: bool,
    /// A borrow of it is `'static`.
    is_constant: bool,
}

struct Writer<'a> {
    operations: &'a [Operation],
    imports: &'a mut Imports,
    statements: Vec<String>,
    variables: BTreeSet<String>,
}

pub fn statements(operations: &[Operation], program: &Call, imports: &mut Imports) -> Vec<String> {
    let mut writer = Writer { operations, imports, statements: Vec::new(), variables: BTreeSet::new() };
    let arguments = writer.arguments(program, 0);
    let last = writer.statement(program, arguments);
    writer.statements.push(last);
    writer.statements
}

impl Expression {
    fn literal(code: String) -> Self {
        let loose = code.starts_with('-') || code.contains("::MAX -") || code.contains("::MIN +");
        Self { code, holds: Pass::Owned, loose, is_constant: true }
    }

    fn made(code: String) -> Self {
        Self { code, holds: Pass::Owned, loose: false, is_constant: false }
    }

    fn reference(code: String) -> Self {
        Self { loose: code.starts_with('&'), code, holds: Pass::Shared, is_constant: true }
    }

    fn operand(&self) -> String {
        if self.loose { format!("({})", self.code) } else { self.code.clone() }
    }

    /// As an argument for `param`, or as the receiver of a method, which borrows by itself.
    fn passed(&self, param: &Param, is_receiver: bool) -> String {
        let borrow = ["", "&mut ", "&"][param.pass as usize];
        match (self.holds, param.slice && param.exact) {
            (Pass::Owned, true) if is_receiver => format!("(*{})", self.operand()),
            (Pass::Owned, true) => format!("{borrow}*{}", self.operand()),
            _ if is_receiver => self.operand(),
            (Pass::Owned, false) if self.is_constant && self.code.starts_with('-') => format!("{borrow}{}", self.code),
            (Pass::Owned, false) if param.pass != Pass::Owned => format!("{borrow}{}", self.operand()),
            (Pass::Mutable, _) if param.pass == Pass::Shared && param.exact => format!("&*{}", self.operand()),
            _ => self.code.clone(),
        }
    }
}

impl Writer<'_> {
    fn statement(&mut self, call: &Call, arguments: Vec<Expression>) -> String {
        let (operation, code) = (&self.operations[call.op], self.fill(call, &arguments));
        let is_unit = operation.wrapper.is_none()
            && (matches!(&operation.output, Some((ty, _)) if *ty == Ty::UNIT) || code.ends_with("for_each(drop)"));
        match operation.role {
            Role::RoundTrip => {
                code.strip_prefix('{').and_then(|code| code.strip_suffix('}')).unwrap_or(&code).trim().to_owned()
            }
            role if is_unit || role == Role::Fields => format!("{code};"),
            _ => format!("let _ = {};", code.trim_end_matches(catalog::ERROR_OF)),
        }
    }

    fn fill(&mut self, call: &Call, arguments: &[Expression]) -> String {
        let mut operation = self.operations[call.op].clone();
        for path in &operation.imports {
            if self.shorten(path) == *path {
                self.imports.unnamed.insert(path.clone());
            }
        }
        if operation.is_variadic() && arguments.is_empty() {
            let ty = operation.output.as_ref().and_then(|(ty, _)| ty.spell_as_prefix());
            return self.shorten(&format!("{}::new()", ty.unwrap_or_else(|| "Vec".into())));
        }
        if operation.template.starts_with("[$0, ")
            && arguments.len() > 4
            && arguments.iter().all(|it| it.is_constant && it.code == arguments[0].code)
        {
            operation.template = format!("[$0; {}]", arguments.len());
        }
        operation.template = self.shorten(&operation.template);
        operation.expand(|index, is_receiver| match operation.is_variadic() {
            true => Vec::from_iter(arguments.iter().map(|item| item.passed(&operation.params[0], false))).join(", "),
            false if operation.loose && arguments[index].loose && !is_receiver && !operation.template.contains('{') => {
                format!("({})", arguments[index].passed(&operation.params[index], false))
            }
            false => arguments[index].passed(&operation.params[index], is_receiver),
        })
    }

    /// `code`, with each path replaced by a name that is imported.
    fn shorten(&mut self, code: &str) -> String {
        let shortened = PATH.replace_all(code, |found: &Captures<'_>| {
            let (path, name) = (&found[0], &found[1]);
            let free = !TAKEN.split_whitespace().any(|taken| taken == name);
            let imported = free && self.imports.named.entry(name.to_owned()).or_insert_with(|| path.to_owned()) == path;
            if imported { name } else { path }.to_owned()
        });
        shortened.into_owned()
    }

    fn arguments(&mut self, call: &Call, receivers: usize) -> Vec<Expression> {
        let operation = &self.operations[call.op];
        let param = |index: usize| &operation.params[if operation.is_variadic() { 0 } else { index + receivers }];
        call.args.iter().enumerate().map(|(index, node)| self.argument(node, param(index))).collect()
    }

    fn argument(&mut self, node: &Node, param: &Param) -> Expression {
        let (ty, borrowed) = (param.ty.path(), param.slice && param.pass == Pass::Shared);
        let expression = match (node, catalog::shape_of(&param.ty)) {
            (Node::Call(call), _) => return self.built(call, param),
            (Node::Int(value), Some(Shape::Int(int))) => {
                Expression::literal(literal::integer(*value, int, ty, param.exact))
            }
            (Node::Int(value), Some(Shape::Bool)) => Expression::literal((*value != 0).to_string()),
            (Node::Int(value), _) => {
                Expression::literal(format!("{:?}", char::from_u32(*value as u32).unwrap_or_default()))
            }
            (Node::Float(value), _) => Expression::literal(literal::float(*value, ty, param.exact)),
            (Node::Text(text), _) => match literal::repeated_text(text) {
                None if borrowed => return Expression::reference(format!("{text:?}")),
                None if text.is_empty() => Expression::made("String::new()".into()),
                repeated => Expression::made(repeated.unwrap_or_else(|| format!("String::from({text:?})"))),
            },
            (Node::Bytes(bytes), _) => {
                let array = literal::bytes(bytes, param.exact || !borrowed);
                let bare = array.trim_start_matches('&');
                match literal::repeated_bytes(bytes) {
                    None if borrowed && param.exact => return Expression::reference(format!("&{bare}[..]")),
                    None if borrowed => return Expression::reference(array),
                    _ if bytes.is_empty() => Expression::made("Vec::<u8>::new()".into()),
                    repeated => Expression::made(repeated.unwrap_or_else(|| format!("{bare}.to_vec()"))),
                }
            }
        };
        self.bound_if_borrowed(expression, param)
    }

    fn built(&mut self, call: &Call, param: &Param) -> Expression {
        let operation = &self.operations[call.op];
        // A step may store its arguments in the receiver, so they are declared before it.
        let steps: Vec<Vec<Expression>> = call.steps.iter().map(|step| self.arguments(step, 1)).collect();
        let arguments = self.arguments(call, 0);
        let holds = operation.output.as_ref().map_or(Pass::Owned, |(_, pass)| *pass);
        let is_literal = operation.template == "$0"
            || (operation.role == Role::Container && operation.template.starts_with(['[', '(']));
        let is_constant = operation.role == Role::Constant || (is_literal && arguments.iter().all(|it| it.is_constant));
        let code = self.fill(call, &arguments);
        let loose = operation.loose || code.starts_with('&');
        let expression = Expression { code, holds, loose, is_constant };
        if steps.is_empty() && operation.wrapper.is_none() {
            return self.bound_if_borrowed(expression, param);
        }
        let mut passes = call.steps.iter().map(|step| self.operations[step.op].params[0].pass).chain([param.pass]);
        let changes = passes.any(|pass| pass == Pass::Mutable);
        let variable = self.bind(&expression, param, changes, operation.wrapper);
        for (step, mut arguments) in call.steps.iter().zip(steps) {
            arguments.insert(0, Expression { code: variable.code.clone(), ..variable });
            let statement = self.statement(step, arguments);
            self.statements.push(match step.times {
                1 => statement,
                times => format!("for _ in 0..{times} {{ {statement} }}"),
            });
        }
        variable
    }

    fn bound_if_borrowed(&mut self, expression: Expression, param: &Param) -> Expression {
        match (expression.holds, param.pass) {
            (Pass::Owned, Pass::Mutable) => self.bind(&expression, param, true, None),
            (Pass::Owned, Pass::Shared) if !expression.is_constant => self.bind(&expression, param, false, None),
            _ => expression,
        }
    }

    /// A refusal ends the test well: a fix may turn the input away at any point.
    fn bind(&mut self, expression: &Expression, param: &Param, changes: bool, wrapper: Option<Wrapper>) -> Expression {
        let name = self.variable(param);
        let pattern = if changes && expression.holds == Pass::Owned { format!("mut {name}") } else { name.clone() };
        let code = &expression.code;
        self.statements.push(match wrapper {
            Some(Wrapper::Option) => format!("let Some({pattern}) = {code} else {{ return }};"),
            Some(Wrapper::Result) => format!("let Ok({pattern}) = {code} else {{ return }};"),
            None => format!("let {pattern} = {code};"),
        });
        Expression { code: name, holds: expression.holds, loose: false, is_constant: false }
    }

    fn variable(&mut self, param: &Param) -> String {
        let usable = |name: &String| {
            name.len() > 1 && name.starts_with(char::is_lowercase) && syn::parse_str::<syn::Ident>(name).is_ok()
        };
        let given = Some(param.name.clone()).filter(|name| !["item", "whole", "drop", "gen"].contains(&&**name));
        let of_type = super::snake_case(&param.ty.label());
        let stem = given.into_iter().chain([of_type]).find(usable).unwrap_or_else(|| "value".into());
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let name = std::iter::once(stem.clone())
            .chain(numbered)
            .find(|name| !self.variables.contains(name))
            .unwrap_or_default();
        self.variables.insert(name.clone());
        name
    }
}
