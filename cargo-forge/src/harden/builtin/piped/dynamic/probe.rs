//! Tries each function on its examples and on ordinary values, to learn what it takes and what it gives.

use super::super::catalog::{Form, ONE, Operation, Template, Ty};
use super::super::worker::{End, Order, Reply, Worker};
use super::super::{Api, Language};
use super::examples::{self, Example};
use super::signature::{Described, Kind, Param, ParamKind, Reader, Signature};
use super::value::Value;
use crate::error::Result;
use crate::harden::gate::pattern;
use regex::Regex;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

const TRIAL: Order = Order { fuel: 3_000_000, time: Duration::from_secs(1), learn: false, tell: false, probe: true };
/// For all trials together. Functions that are left are not searched.
const TIME_LIMIT: Duration = Duration::from_secs(40);
const MOST_EXAMPLES: usize = 24;
const MOST_COMBINATIONS: usize = 48;

/// A value for each parameter, or none.
type Arguments = Vec<Option<Value>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    WrongType,
    /// It was refused for its value, not for its type.
    Refused,
    Returned,
}

struct Prober<'a> {
    reader: &'a Reader<'a>,
    worker: Worker<'a>,
    examples: HashMap<String, Vec<Example>>,
    api: Api,
    pending: VecDeque<Signature>,
    /// One for each class that has been made.
    objects: BTreeMap<String, Value>,
    /// By a parameter's name, a value with which an example has returned.
    shown: HashMap<String, Value>,
    /// The calls that returned, and the operations that they may be calls of.
    working: Vec<(Value, Vec<usize>)>,
    /// The present function has done what rules it out.
    is_ruled_out: bool,
}

pub fn all<'a>(reader: &'a Reader<'a>, worker: Worker<'a>, functions: Vec<Described>) -> Result<Api> {
    let (api, pending, objects, shown, working) = Default::default();
    let examples = examples::gather(reader.language, reader.material);
    let mut prober = Prober { reader, worker, examples, api, pending, objects, shown, working, is_ruled_out: false };
    prober.api.catalog.null = if reader.language == Language::Python { "None" } else { "null" };
    prober.enqueue(functions, None);
    let (end, mut deferred, mut known) = (Instant::now() + TIME_LIMIT, Vec::new(), 0);
    while Instant::now() < end {
        match prober.pending.pop_front() {
            Some(mut signature) => {
                if !prober.probe(&mut signature, known == usize::MAX)? {
                    deferred.push(signature);
                }
            }
            None if deferred.is_empty() => break,
            None => {
                // They may have lacked an object that can now be made. With no new one, this is their last try.
                known = if prober.objects.len() > known { prober.objects.len() } else { usize::MAX };
                prober.pending.extend(deferred.drain(..));
            }
        }
    }
    let Prober { mut api, working, .. } = prober;
    let as_call = |(value, ops): &(Value, Vec<usize>)| ops.iter().find_map(|&op| value.as_call(&api.catalog, op));
    api.examples = working.iter().filter_map(as_call).collect();
    Ok(api)
}

impl Prober<'_> {
    /// Those with examples come first, since others learn from them.
    fn enqueue(&mut self, functions: Vec<Described>, owner: Option<&str>) {
        let mut signatures = Vec::from_iter(functions.into_iter().map(|it| self.reader.signature(it, owner)));
        signatures.retain(|it| self.api.functions.insert(it.key.clone(), it.function.clone()).is_none());
        signatures.sort_by_cached_key(|it| (self.examples_of(it).is_empty(), !it.function.is_documented));
        self.pending.extend(signatures);
    }

    /// Of the calls by its name, those that are likeliest to be its own.
    fn examples_of(&self, signature: &Signature) -> Vec<&Example> {
        let file = signature.function.item.map(|item| &self.reader.sources.items[item].file);
        let is_in_the_code = |example: &Example| self.reader.sources.files.contains_key(&example.file);
        let all = signature.names.iter().filter_map(|name| self.examples.get(name)).flatten();
        let is_own = |it: &&Example| Some(&it.file) == file || it.qualifier == signature.qualifier;
        let (mut found, others): (Vec<_>, Vec<_>) = all.partition(is_own);
        found.extend(others.into_iter().filter(|it| !is_in_the_code(it) || signature.owner.is_some()));
        // One example of each form says more than many of one.
        let mut forms = Vec::new();
        found.sort_by_cached_key(|it| {
            let types = Vec::from_iter(it.arguments.iter().map(|it| it.as_ref().map(|it| &it.ty)));
            forms.push((types, Vec::from_iter(it.keywords.iter().map(|(name, _)| name))));
            forms.iter().rev().take(400).filter(|form| Some(*form) == forms.last()).count()
        });
        found.truncate(MOST_EXAMPLES * 2);
        found
    }

    /// Adds the operations of `signature`, unless no call of it returns and it is not its last try.
    fn probe(&mut self, signature: &mut Signature, is_the_last_try: bool) -> Result<bool> {
        self.is_ruled_out = false;
        let mut shown =
            Vec::from_iter(self.examples_of(signature).into_iter().map(|it| bind(self.reader.language, signature, it)));
        shown.iter_mut().for_each(|arguments| arguments.resize(signature.params.len(), None));
        let mut trials = shown.clone();
        let choices = Vec::from_iter((0..signature.params.len()).map(|at| self.choices(signature, at, &shown)));
        // An example's other arguments are made up.
        for (at, choices) in choices.iter().enumerate().filter(|(at, _)| is_required(&signature.params[*at])) {
            trials.iter_mut().for_each(|arguments| arguments[at] = arguments[at].take().or(choices.first().cloned()));
        }
        let replies = self.try_all(signature, &trials)?;
        let worked = Vec::from_iter((0..replies.len()).filter(|&at| replies[at].end == End::Returned));
        let shown = Vec::from_iter(worked.iter().map(|&at| shown[at].clone()));
        let mut working = Vec::from_iter(worked.iter().map(|&at| trials[at].clone()));
        let (mut trials, mut replies) = (trials, replies);
        if working.is_empty() {
            trials = combinations(&signature.params, &choices);
            replies = self.try_all(signature, &trials)?;
        }
        let best = (0..replies.len()).rev().max_by_key(|&at| (fit(&replies[at]), !replies[at].gave.classes.is_empty()));
        let Some(best) = best.filter(|&at| is_the_last_try || fit(&replies[at]) == Fit::Returned) else {
            return Ok(self.is_ruled_out || is_the_last_try);
        };
        let (base, reply) = (trials.swap_remove(best), replies.swap_remove(best));
        let mut types = Vec::new();
        for at in 0..signature.params.len() {
            types.push(self.type_of(signature, at, &base, &shown)?);
        }
        if self.is_ruled_out || reply.gave.is_async {
            return Ok(true);
        }
        let ops = self.add_operations(signature, &types, &reply);
        let call = |arguments: &Arguments| self.call(signature, arguments, reply.gave.classes.first());
        working.truncate(MOST_EXAMPLES);
        working.extend((working.is_empty() && reply.end == End::Returned).then(|| base.clone()));
        let (calls, made) = (Vec::from_iter(working.iter().filter_map(call)), call(&base));
        self.working.extend(calls.into_iter().map(|call| (call, ops.clone())));
        for (class, made) in reply.gave.classes.iter().zip(std::iter::repeat(made).map_while(|it| it)) {
            self.objects.entry(class.clone()).or_insert(made);
        }
        for (param, value) in shown.iter().flat_map(|arguments| signature.params.iter().zip(arguments)) {
            let is_telling = param.name.len() > 1 && param.kind != ParamKind::Rest;
            self.shown.extend(value.clone().filter(|_| is_telling).map(|value| (param.name.clone(), value)));
        }
        Ok(true)
    }

    /// The values to try for a parameter, likeliest first.
    fn choices(&self, signature: &Signature, at: usize, shown: &[Arguments]) -> Vec<Value> {
        let param = &signature.params[at];
        let mut values = Vec::from_iter(shown.iter().filter_map(|arguments| arguments[at].clone()).take(2));
        let declared = param.declared.as_ref().filter(|ty| is_stated(ty));
        let namesake = self.shown.get(&param.name).filter(|it| declared.is_none_or(|ty| ty.has(&|ty| *ty == it.ty)));
        values.extend(namesake.cloned());
        values.extend(declared.map_or_else(|| self.ordinary_values(param), |ty| Value::samples(ty, &self.objects)));
        values
    }

    fn ordinary_values(&self, param: &Param) -> Vec<Value> {
        let (numbers, texts) =
            (Value::list(vec![Value::int(1), Value::int(2)]), Value::list(vec![Value::text("a"), Value::text("b")]));
        let map = Value::samples(&Ty::map(Ty::Text, Ty::INT), &self.objects);
        let callback =
            if self.reader.language == Language::Python { "lambda *args: args[0]" } else { "(first) => first" };
        let mut values =
            vec![Value::text("a"), Value::int(2), numbers.clone(), texts, Value::list(vec![numbers.clone(), numbers])];
        values.extend(map.into_iter().chain(Value::samples(&Ty::Bytes, &self.objects)));
        values.push(Value::written(Template::new(callback), Vec::new()));
        let is_named_so =
            |class: &str| param.name.len() > 2 && class.to_lowercase().contains(&param.name.to_lowercase());
        values.extend(self.objects.iter().filter(|(class, _)| is_named_so(class)).map(|(_, it)| it.clone()).take(3));
        values
    }

    /// From its annotation, or else its examples and its default, or else trials. `None` leaves it out.
    fn type_of(
        &mut self,
        signature: &Signature,
        at: usize,
        base: &Arguments,
        shown: &[Arguments],
    ) -> Result<Option<Ty>> {
        static TEXT: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)^s$|text|str|source|src|input|content|name|line|url|path|pattern"));
        let param = &signature.params[at];
        let seen =
            Vec::from_iter(shown.iter().filter_map(|arguments| Some(item_type(param, &arguments[at].as_ref()?.ty))));
        let is_vague = |ty: &Ty| !is_stated(ty) || (!seen.is_empty() && ty.has(&|ty| *ty == Ty::Any));
        if let Some(declared) = param.declared.clone().filter(|ty| !is_vague(ty)) {
            return Ok(Some(declared));
        }
        if !seen.is_empty() || (param.default.is_some() && param.declared.is_none()) {
            return Ok(Some(with_records_in_doubt(
                Ty::union(seen.into_iter().chain(param.default.clone())),
                param.is_optional,
            )));
        }
        if param.kind == ParamKind::Keywords
            || (param.is_optional && param.declared.as_ref().is_some_and(|ty| *ty != Ty::Any))
        {
            return Ok(None);
        }
        let namesake = self.shown.get(&param.name).cloned();
        let values = Vec::from_iter(namesake.clone().into_iter().chain(self.ordinary_values(param)));
        let with = |value: &Value| [&base[..at], &[Some(value.clone())], &base[at + 1..]].concat();
        let fits = Vec::from_iter(self.try_all(signature, &Vec::from_iter(values.iter().map(with)))?.iter().map(fit));
        let best = fits.iter().copied().max().filter(|best| *best > Fit::WrongType);
        let is_kept =
            |(value, fit): &(Value, &Fit)| Some(**fit) == best || (value.ty == Ty::Text && **fit == Fit::Refused);
        let kept = Vec::from_iter(values.into_iter().zip(&fits).filter(is_kept).map(|(value, _)| value.ty));
        let has = |ty: Ty| kept.contains(&ty);
        let takes_anything = has(Ty::Text) && has(Ty::INT) && has(Ty::list(Ty::INT));
        Ok(match namesake.filter(|it| kept.first() == Some(&it.ty)) {
            _ if kept.is_empty() || (takes_anything && param.is_optional) => None,
            Some(namesake) => Some(with_records_in_doubt(namesake.ty, param.is_optional)),
            None if has(Ty::Text) && (TEXT.is_match(&param.name) || !(has(Ty::INT) || has(Ty::list(Ty::INT)))) => {
                Some(Ty::Text)
            }
            None if takes_anything => Some(Ty::Guess(Ty::union([Ty::Text, Ty::INT]).into())),
            None if kept.len() == 1 && !matches!(kept[0], Ty::Written(..)) => Some(kept[0].clone()),
            None => Some(Ty::Guess(Ty::union(kept).into())),
        })
    }

    fn add_operations(&mut self, signature: &Signature, types: &[Option<Ty>], reply: &Reply) -> Vec<usize> {
        static CHANGES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\.(?:add|append|del|insert|pop|push|put|remove|set|shift|update)"));
        let (gave, owner) = (&reply.gave, signature.owner.clone().map(Ty::Object));
        let output = gave.classes.first().cloned().map(Ty::Object);
        let is_an_assignment = signature.template.contains(" = ") || signature.template.starts_with("del ");
        let gives_nothing_new = (gave.is_nothing && reply.end == End::Returned) || output == owner;
        let mut plain = Operation {
            template: signature.template.clone(),
            names: Vec::from_iter(owner.as_ref().map(|_| String::new())),
            form: if is_an_assignment { Form::Assignment } else { Form::Call },
            function: Some(signature.key.clone()),
            imports: Vec::from_iter(signature.import.clone()),
            alters: owner.is_some()
                && signature.kind != Kind::Getter
                && (gives_nothing_new || CHANGES.is_match(&signature.template)),
            params: Vec::from_iter(owner),
            output,
            ..Operation::default()
        };
        if gave.is_lazy {
            plain.template = format!("list(itertools.islice({}, 1000))", plain.template);
            plain.imports.push("itertools".into());
        }
        for pair in gave.classes.windows(2) {
            let (params, output) = (vec![Ty::Object(pair[0].clone())], Some(Ty::Object(pair[1].clone())));
            self.api.catalog.add(Operation { template: ONE.into(), params, output, ..Operation::default() });
        }
        let (mut forms, mut keywords) = (Vec::new(), Vec::new());
        for (param, ty) in signature.params.iter().zip(types) {
            let entry = |ty: &Ty| Ty::Written(keyword(&param.name), vec![ty.clone()]);
            let ty = match (param.kind, ty) {
                (_, None) if is_required(param) => return Vec::new(),
                (ParamKind::Positional, None) => break,
                (ParamKind::Keywords, _) | (_, None) => continue,
                (ParamKind::Keyword, Some(ty)) if param.is_optional => {
                    keywords.push(entry(ty));
                    continue;
                }
                (ParamKind::Keyword, Some(ty)) => entry(ty),
                (ParamKind::Rest, Some(ty)) => Ty::several(ty.clone()),
                (ParamKind::Positional, Some(ty)) => ty.clone(),
            };
            forms.extend((param.kind == ParamKind::Positional && param.is_optional).then(|| plain.clone()));
            plain.params.push(ty);
            plain.names.push(param.name.clone());
        }
        if !keywords.is_empty() {
            forms.push(plain.clone());
            plain.params.push(Ty::several(Ty::Union(keywords)));
        }
        forms.into_iter().chain([plain]).map(|operation| self.api.catalog.add(operation)).collect()
    }

    /// The call with `arguments`, which gives an object of `class`.
    fn call(&self, signature: &Signature, arguments: &Arguments, class: Option<&String>) -> Option<Value> {
        let mut parts =
            signature.owner.iter().map(|owner| self.objects.get(owner).cloned()).collect::<Option<Vec<_>>>()?;
        let mut keywords = Vec::new();
        for (param, value) in signature.params.iter().zip(arguments) {
            let entry = |value: &Value| Value::written(keyword(&param.name), vec![value.clone()]);
            match (param.kind, value) {
                (_, None) if is_required(param) => return None,
                (ParamKind::Positional, None) => break,
                (ParamKind::Keyword, Some(value)) if param.is_optional => keywords.push(entry(value)),
                (ParamKind::Keyword, Some(value)) => parts.push(entry(value)),
                (ParamKind::Rest, Some(value)) if item_type(param, &value.ty) != value.ty => parts.push(value.clone()),
                (ParamKind::Rest, value) => parts.push(Value::repeated(["", ""], Vec::from_iter(value.clone()))),
                (ParamKind::Positional, Some(value)) => parts.push(value.clone()),
                _ => {}
            }
        }
        parts.extend((!keywords.is_empty()).then(|| Value::repeated(["", ""], keywords)));
        Some(Value::made(Ty::Object(class.cloned().unwrap_or_default()), signature.template.clone(), parts))
    }

    /// A reply for each of `trials`, unless one rules the function out.
    fn try_all(&mut self, signature: &Signature, trials: &[Arguments]) -> Result<Vec<Reply>> {
        let language = self.reader.language;
        let program = |arguments: &Arguments| {
            let code = self.call(signature, arguments, None).map(|call| call.code(language));
            match (language, code) {
                (_, None) => "missing.argument".to_owned(),
                (Language::Python, Some(code)) if code.starts_with("del ") || signature.template.contains(" = ") => {
                    code
                }
                (Language::Python, Some(code)) => format!("_ = {code}"),
                (_, Some(code)) => format!("return {code};"),
            }
        };
        let programs = Vec::from_iter(trials.iter().filter(|_| !self.is_ruled_out).map(|it| program(it).into()));
        let mut replies = self.worker.run(&programs, TRIAL)?;
        if replies.iter().any(|reply| reply.end == End::Effect) {
            self.is_ruled_out = true;
            self.api.with_effects.insert(signature.key.clone());
        }
        for gave in replies.iter_mut().map(|reply| &mut reply.gave).filter(|gave| !gave.methods.is_empty()) {
            self.enqueue(std::mem::take(&mut gave.methods), gave.classes.first().map(String::as_str));
        }
        Ok(replies)
    }
}

fn keyword(name: &str) -> Template {
    Template::entry(name, format!("{name}={ONE}"))
}

fn is_required(param: &Param) -> bool {
    !param.is_optional && matches!(param.kind, ParamKind::Positional | ParamKind::Keyword)
}

/// Whether an annotation says more than that there is a value.
fn is_stated(ty: &Ty) -> bool {
    *ty != Ty::Any && *ty != Ty::Union(Vec::new())
}

/// The type of one of the arguments that a rest parameter has taken.
fn item_type(param: &Param, ty: &Ty) -> Ty {
    match ty {
        Ty::Repeated(template, item) if param.kind == ParamKind::Rest && template.len() == 1 => (**item).clone(),
        _ => ty.clone(),
    }
}

/// An example does not say which keys of a record may be left out, unless it is one of options.
fn with_records_in_doubt(ty: Ty, are_options: bool) -> Ty {
    match ty {
        Ty::Repeated(ref template, _) if template.starts_with('{') && !are_options => Ty::Guess(ty.into()),
        Ty::Repeated(template, item) => Ty::Repeated(template, with_records_in_doubt(*item, false).into()),
        Ty::Union(members) => Ty::Union(members.into_iter().map(|it| with_records_in_doubt(it, are_options)).collect()),
        Ty::Written(template, parts) => {
            Ty::Written(template, parts.into_iter().map(|it| with_records_in_doubt(it, false)).collect())
        }
        _ => ty,
    }
}

fn fit(reply: &Reply) -> Fit {
    match (reply.end, &*reply.class) {
        (End::Returned, _) => Fit::Returned,
        (_, "TypeError" | "AttributeError" | "NameError" | "ReferenceError" | "AssertionError") => Fit::WrongType,
        _ => Fit::Refused,
    }
}

/// The arguments of `example` by parameter. Those that it has none for become new ones.
fn bind(language: Language, signature: &mut Signature, example: &Example) -> Arguments {
    let params = &mut signature.params;
    let mut arguments: Arguments = vec![None; params.len()];
    for (at, value) in example.arguments.iter().enumerate() {
        if at == params.len() && language == Language::JavaScript && signature.kind != Kind::Getter && at < 4 {
            params.push(Param { is_optional: true, ..Param::default() });
            arguments.push(None);
        }
        match params.get(at).map(|param| param.kind) {
            Some(ParamKind::Positional | ParamKind::Keyword) => arguments[at] = value.clone(),
            Some(ParamKind::Rest) => {
                arguments[at] =
                    Some(Value::repeated(["", ""], example.arguments[at..].iter().flatten().cloned().collect()));
                break;
            }
            _ => break,
        }
    }
    for (name, value) in &example.keywords {
        match params.iter().position(|param| param.name == *name) {
            Some(at) => arguments[at] = Some(value.clone()),
            None if params.iter().any(|param| param.kind == ParamKind::Keywords) => {
                params.push(Param {
                    name: name.clone(),
                    kind: ParamKind::Keyword,
                    is_optional: true,
                    ..Param::default()
                });
                arguments.push(Some(value.clone()));
            }
            None => {}
        }
    }
    arguments
}

/// Ways to fill the required parameters: first each with its choice of the same rank, then mixed.
fn combinations(params: &[Param], choices: &[Vec<Value>]) -> Vec<Arguments> {
    let pick = |rank: &dyn Fn(usize) -> usize| -> Arguments {
        let one = |(at, param): (usize, &Param)| {
            choices[at].get(rank(at) % choices[at].len().max(1)).filter(|_| is_required(param)).cloned()
        };
        params.iter().enumerate().map(one).collect()
    };
    let alike = (0..choices.iter().map(Vec::len).max().unwrap_or(0).max(1)).map(|rank| pick(&|_| rank));
    let mixed = (0..MOST_COMBINATIONS).map(|number| pick(&|at| number >> (2 * at.min(8)) & 3));
    let mut found: Vec<Arguments> = Vec::new();
    alike.chain(mixed).for_each(|arguments| found.extend((!found.contains(&arguments)).then_some(arguments)));
    found
}
