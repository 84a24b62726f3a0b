//! Writes the call of one function, as a person would.

use super::{Operation, Param, Role, Wrapper};
use crate::harden::builtin::rust::api::{Api, Function, Substitution, Ty, UNNAMEABLE};

/// How many items of an iterator that may be endless are read.
const ITEMS: usize = 1000;

/// Ends an operation that gives the error of a call, for others to print and inspect.
pub const ERROR_OF: &str = ".err()";

const OPERATORS: &[(&str, &str)] = &[
    ("Add", "$0 + $1"),
    ("Sub", "$0 - $1"),
    ("Mul", "$0 * $1"),
    ("Div", "$0 / $1"),
    ("Rem", "$0 % $1"),
    ("BitAnd", "$0 & $1"),
    ("BitOr", "$0 | $1"),
    ("BitXor", "$0 ^ $1"),
    ("Shl", "$0 << $1"),
    ("Shr", "$0 >> $1"),
    ("Neg", "-$0"),
    ("Not", "!$0"),
];

const FORMATS: &[(&str, &str)] =
    &[("Debug", "?"), ("LowerHex", "x"), ("UpperHex", "X"), ("Binary", "b"), ("Octal", "o"), ("LowerExp", "e")];

/// Traits that only expose a field, that other code calls, or that panic by convention.
const PASSIVE: &str = "Deref DerefMut AsRef AsMut Borrow BorrowMut Drop Index IndexMut Error Eq Pointer Future \
    Serialize Deserialize Serializer Deserializer Visitor";

const STANDARD_ITERATORS: &str = "Iter IterMut IntoIter Chars CharIndices Bytes Lines Split Map Filter FilterMap FlatMap \
    Chain Zip Rev Take Skip Cloned Copied Enumerate Peekable Drain Keys Values Chunks Windows";

pub fn is_of_interest(function: &Function) -> bool {
    let Some(of_trait) = &function.of_trait else { return true };
    let passive = PASSIVE.split_whitespace().any(|name| name == of_trait.name());
    let routine =
        function.derived && ["Clone", "Debug", "PartialEq", "PartialOrd", "Ord", "Hash"].contains(&of_trait.name());
    !(passive || routine || of_trait.path.starts_with(UNNAMEABLE) || of_trait.path.starts_with("serde"))
}

pub fn is_operator(function: &Function) -> bool {
    function.of_trait.as_ref().is_some_and(|of_trait| of_trait.path.starts_with("std::ops::"))
}

/// The call of `api.functions[index]` with these types, and the calls that use what it returns.
pub fn operations(api: &Api, index: usize, solution: &Substitution) -> Vec<Operation> {
    let function = &api.functions[index];
    let call = Instance { api, function, solution };
    let Some(operation) = call.operation() else { return Vec::new() };
    let output = match function.name.as_str() {
        "fmt" if operation.params.len() == 1 => Ty::plain("String"),
        _ => call.concrete(&function.output),
    };
    let operation = Operation { function: Some(index), ..operation }.giving(&output);
    let mut found = call.uses_of_receiver(&operation);
    let (path, args) = output.parts();
    if let ("Result", [_, error]) = (path, args)
        && api.is_local(error.path())
        && operation.params.iter().any(Param::is_content)
    {
        let template = format!("{}{ERROR_OF}", operation.template);
        found.push(Operation { template, ..operation.clone() }.giving(&Ty::of("Option", error.clone())));
    }
    let inner = if operation.wrapper.is_some() { args.first().unwrap_or(&output) } else { &output };
    found.insert(0, with_lazy_result_used(operation, inner));
    found
}

/// An iterator or a `Display` of a type that cannot be named does its work only if it is used on the spot.
fn with_lazy_result_used(operation: Operation, result: &Ty) -> Operation {
    let inner = if let ("Box", [inner]) = result.parts() { inner } else { result };
    let promises =
        |name: &str| matches!(inner, Ty::Opaque(bounds) if bounds.iter().any(|bound| bound.name().ends_with(name)));
    let standard =
        inner.path().contains("::") && STANDARD_ITERATORS.split_whitespace().any(|name| name == inner.label());
    let usage = if promises("IntoIterator") {
        format!("into_iter().take({ITEMS}).for_each(drop)")
    } else if promises("Iterator") || (standard && inner.path().trim_start_matches('?').starts_with("std::")) {
        format!("take({ITEMS}).for_each(drop)")
    } else if promises("Display") {
        "to_string()".to_owned()
    } else {
        return operation;
    };
    let template = match operation.wrapper {
        Some(Wrapper::Option | Wrapper::Result) => format!("{}.map(|result| result.{usage})", operation.template),
        None => format!("{}.{usage}", operation.template),
    };
    Operation { template, output: None, ..operation }
}

struct Instance<'a> {
    api: &'a Api,
    function: &'a Function,
    solution: &'a Substitution,
}

impl Instance<'_> {
    fn concrete(&self, ty: &Ty) -> Ty {
        self.api.normalize(&ty.substitute(self.solution))
    }

    fn operation(&self) -> Option<Operation> {
        let function = self.function;
        let overloaded = function.of_trait.as_ref().is_some_and(|of_trait| !of_trait.args.is_empty());
        let (mut params, mut arguments) = (Vec::new(), Vec::new());
        for (name, declared) in &function.inputs {
            let ty = self.concrete(declared);
            if let Ty::Closure(inputs, output) = ty.referent() {
                let borrow = if matches!(ty, Ty::Closure(..)) { "" } else { "&mut " };
                arguments.push(format!("{borrow}{}", closure(inputs, output)));
            } else if ty == Ty::bytes() && self.is_a_sink(declared) {
                arguments.push("Vec::<u8>::new()".to_owned());
            } else if ty.referent().path() != "std::fmt::Formatter" || function.name != "fmt" {
                ty.spell()?;
                arguments.push(format!("${}", params.len()));
                params.push(Param::new(name, &ty, overloaded || name == "self" || declared.is_generic()));
            }
        }
        let mut imports = Vec::new();
        let template = self.idiom().or_else(|| self.plain_call(&arguments, &mut imports))?;
        let loose = OPERATORS.iter().any(|(_, operator)| *operator == template);
        params.iter_mut().for_each(|param| param.exact |= loose);
        Some(Operation { template, params, imports, loose, ..Operation::default() })
    }

    fn is_a_sink(&self, declared: &Ty) -> bool {
        self.function.generics.bounds.iter().any(|(ty, bound)| ty == declared && bound.name() == "Write")
    }

    /// The usual way to use a standard trait, where that is not to call its method.
    fn idiom(&self) -> Option<String> {
        let of_trait = self.function.of_trait.as_ref().filter(|of_trait| of_trait.path.starts_with("std::"))?;
        let find = |table: &'static [(&str, &str)]| table.iter().find(|(name, _)| *name == of_trait.name());
        match of_trait.name() {
            "Display" => Some("$0.to_string()".into()),
            "FromStr" => Some(format!("$0.parse::<{}>()", self.concrete(self.function.owner.as_ref()?).spell()?)),
            _ => match find(FORMATS) {
                Some((_, format)) => Some(format!("format!(\"{{:{format}}}\", $0)")),
                None => find(OPERATORS).map(|(_, operator)| (*operator).to_owned()),
            },
        }
    }

    fn plain_call(&self, arguments: &[String], imports: &mut Vec<String>) -> Option<String> {
        let function = self.function;
        let name = format!("{}{}", function.name, self.turbofish()?);
        let Some(owner) = function.owner.as_ref().map(|owner| self.concrete(owner)) else {
            return Some(format!("{name}({})", arguments.join(", ")));
        };
        if let Some(of_trait) = &function.of_trait {
            let inferred = |arg: &Ty| function.inputs.iter().any(|(_, input)| input.count(|ty| ty == arg) > 0);
            let is_rival = |other: &Function| {
                other.name == function.name && other.owner == function.owner && other.trait_name() != of_trait.name()
            };
            let bound_by_method = |arg: &Ty| ["Extend", "FromIterator"].contains(&of_trait.name()) || inferred(arg);
            let comparison = ["Ord", "PartialOrd", "PartialEq"].contains(&of_trait.name());
            if self.api.functions.iter().any(is_rival)
                || !of_trait.args.iter().all(bound_by_method)
                || (comparison && self.api.implements(&owner, "Iterator"))
                || (of_trait.name() == "Iterator" && ["min", "max"].contains(&&*function.name))
            {
                let of_trait = self.concrete(&Ty::Named(of_trait.path.clone(), of_trait.args.clone()));
                return Some(format!(
                    "<{} as {}>::{name}({})",
                    owner.spell()?,
                    of_trait.spell()?,
                    arguments.join(", ")
                ));
            }
            imports.extend(of_trait.path.contains("::").then(|| of_trait.path.clone()));
        }
        Some(match arguments {
            [receiver, rest @ ..] if function.takes_self() => format!("{receiver}.{name}({})", rest.join(", ")),
            _ => format!("{}::{name}({})", owner.spell_as_prefix()?, arguments.join(", ")),
        })
    }

    /// The function's own generic arguments, unless its inputs settle them.
    fn turbofish(&self) -> Option<String> {
        let Function { generics, inputs, .. } = self.function;
        let in_inputs = |name: &str| inputs.iter().any(|(_, input)| input.mentions(name));
        let bound_to_input = |name: &str| {
            let of_inputs = generics.bounds.iter().filter(|(ty, _)| matches!(ty, Ty::Param(name) if in_inputs(name)));
            of_inputs.flat_map(|(_, bound)| &bound.bindings).any(|(_, ty)| ty.mentions(name))
        };
        let argument = |name: &String| match in_inputs(name) || bound_to_input(name) {
            true => Some("_".to_owned()),
            false => self.solution.get(name)?.spell(),
        };
        let explicit = generics.params.iter().filter(|param| param.explicit);
        let arguments: Vec<String> = explicit.map(|param| argument(&param.name)).collect::<Option<_>>()?;
        Some(if arguments.iter().all(|text| text == "_") {
            String::new()
        } else {
            format!("::<{}>", arguments.join(", "))
        })
    }

    /// For `Iterator::next` and `Read::read`, the calls that repeat them.
    fn uses_of_receiver(&self, single: &Operation) -> Vec<Operation> {
        let Some(owner) = self.function.owner.as_ref().map(|owner| self.concrete(owner)) else { return Vec::new() };
        let using = |template: &str, role: Role| Operation {
            template: template.to_owned(),
            params: vec![Param::new("self", &owner, true)],
            imports: single.imports.clone(),
            function: single.function,
            role,
            ..Operation::default()
        };
        match (self.function.trait_name(), self.function.name.as_str()) {
            ("Iterator", "next") => {
                let mut uses = vec![using(&format!("$0.take({ITEMS}).for_each(drop)"), Role::Call)];
                let fallible =
                    self.concrete(&self.function.output).parts().1.iter().any(|item| item.path() == "Result");
                let to_the_end =
                    if fallible { "$0.take_while(Result::is_ok).for_each(drop)" } else { "$0.for_each(drop)" };
                uses.extend(self.is_finite(&owner).then(|| using(to_the_end, Role::Exhaust)));
                uses
            }
            ("DoubleEndedIterator", "next_back") => {
                vec![using(&format!("$0.rev().take({ITEMS}).for_each(drop)"), Role::Call)]
            }
            ("Read", "read") => vec![using("$0.take(1 << 20).read_to_end(&mut Vec::new())", Role::Call)],
            _ => Vec::new(),
        }
    }

    /// Whether an iterator walks over text or bytes, and so should end.
    fn is_finite(&self, iterator: &Ty) -> bool {
        let returns_it = |function: &&Function| function.output.count(|ty| ty.path() == iterator.path()) > 0;
        let makers: Vec<&Function> =
            self.api.functions.iter().filter(returns_it).filter(|maker| !maker.derived).collect();
        let own_docs = self.api.types.get(iterator.path()).map_or("", |definition| &definition.docs);
        let docs = makers.iter().fold(own_docs.to_owned(), |docs, maker| docs + &maker.docs).to_lowercase();
        let takes_content =
            |maker: &&Function| maker.inputs.iter().any(|(_, ty)| Param::new("", ty, false).is_content());
        let endless = ["infinite", "endless", "forever", "never end", "cycl", "random", "generat"];
        makers.iter().any(takes_content) && !endless.iter().any(|word| docs.contains(word))
    }
}

fn closure(inputs: &[Ty], output: &Ty) -> String {
    let ignored = vec!["_"; inputs.len()].join(", ");
    match (inputs, output.path()) {
        ([only], _) if only == output => "|value| value".into(),
        ([Ty::Shared(only)], _) if **only == *output => "|value| value.to_owned()".into(),
        ([_, _], "std::cmp::Ordering") => "|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal)".into(),
        (_, "std::cmp::Ordering") => format!("|{ignored}| std::cmp::Ordering::Equal"),
        ([a, b], "bool") if a == b => "|a, b| a == b".into(),
        (_, "bool") => format!("|{ignored}| true"),
        _ if *output == Ty::UNIT => format!("|{ignored}| ()"),
        _ => format!("|{ignored}| {}::default()", output.spell_as_prefix().unwrap_or_else(|| "Default".into())),
    }
}
