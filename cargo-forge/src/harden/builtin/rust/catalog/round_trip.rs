//! Pairs of functions whose names promise that one undoes the other.

use super::{Operation, Param, Role, Wrapper, is_speech, shape_of};
use crate::harden::builtin::rust::api::{Api, Ty};
use forge_search::plan::{Pass, Shape};

/// The message of a failed round trip starts with this.
pub const BROKEN: &str = "the round trip";

const INVERSES: &[(&str, &str)] = &[
    ("encode", "decode"),
    ("compress", "decompress"),
    ("escape", "unescape"),
    ("quote", "unquote"),
    ("pack", "unpack"),
];

pub fn all(api: &Api, operations: &[Operation]) -> Vec<Operation> {
    let calls = || operations.iter().filter(|operation| operation.function.is_some() && operation.role == Role::Call);
    let printed = |ty: &Ty| calls().any(|other| other.template == "$0.to_string()" && other.params[0].ty == *ty);
    let parsers =
        calls().filter(|parse| parse.template.starts_with("$0.parse::<") && parse.wrapper == Some(Wrapper::Result));
    let mut found: Vec<Operation> = parsers.filter_map(|parse| display_then_parse(parse, &printed)).collect();
    let takes_only_content = |operation: &&Operation| match &*operation.params {
        [data] => shape_of(&data.ty).is_some() && data.is_content(),
        [receiver, data] => receiver.pass == Pass::Shared && receiver.name == "self" && data.is_content(),
        _ => false,
    };
    let codecs = calls().filter(takes_only_content);
    let codecs: Vec<&Operation> =
        codecs.filter(|codec| codec.output.as_ref().is_some_and(|(ty, _)| is_speech(ty))).collect();
    for encode in &codecs {
        found.extend(codecs.iter().find_map(|decode| encode_then_decode(api, encode, decode)));
    }
    found
}

fn display_then_parse(parse: &Operation, printed: &dyn Fn(&Ty) -> bool) -> Option<Operation> {
    let ty = parse.output.as_ref().map(|(ty, _)| ty).filter(|ty| printed(ty))?.spell()?;
    let template = format!(
        "{{ let Ok(value) = $0.parse::<{ty}>() else {{ return }}; let text = value.to_string(); \
         assert!(text.parse::<{ty}>().is_ok(), \"{BROKEN} failed: {{:?}} does not parse\", text); }}"
    );
    Some(Operation { template, role: Role::RoundTrip, wrapper: None, output: None, ..parse.clone() })
}

fn encode_then_decode(api: &Api, encode: &Operation, decode: &Operation) -> Option<Operation> {
    let (forward, backward) = (&api.functions[encode.function?], &api.functions[decode.function?]);
    let undoes = |(does, undoes): &(&str, &str)| {
        let module = forward.name.strip_suffix(forward.short_name()).unwrap_or_default();
        forward
            .short_name()
            .split('_')
            .find(|word| INVERSES.iter().any(|(verb, _)| word.ends_with(verb)))
            .is_some_and(|verb| verb.ends_with(does))
            && backward.name == format!("{module}{}", forward.short_name().replacen(does, undoes, 1))
    };
    let (data, coded) = (encode.params.last()?, decode.params.last()?);
    let receivers = encode.params.len() - 1;
    if !INVERSES.iter().any(undoes) || forward.owner != backward.owner || decode.params.len() != encode.params.len() {
        return None;
    }
    let as_bytes =
        |name: &str, ty: &Ty| match shape_of(&super::solve::owned(ty.parts().1.first().unwrap_or(ty).clone())) {
            Some(Shape::Text) => format!("{name}.as_bytes()"),
            _ => format!("&{name}[..]"),
        };
    let (encoded_ty, decoded_ty) = (&encode.output.as_ref()?.0, &decode.output.as_ref()?.0);
    let passed = |name: &str, ty: &Ty, param: &Param| {
        let view = if shape_of(&param.ty) == Some(Shape::Text) { format!("&{name}[..]") } else { as_bytes(name, ty) };
        if param.slice { view } else { format!("({view}).to_owned()") }
    };
    let call = |operation: &Operation, argument: String| {
        operation.expand(|index, _| if index < receivers { "codec".into() } else { argument.clone() })
    };
    let (encoding, decoding) =
        (call(encode, passed("input", &data.ty, data)), call(decode, passed("encoded", encoded_ty, coded)));
    let setup = if receivers == 1 { "let codec = $0; let input = $1;" } else { "let input = $0;" };
    let accepted = match encode.wrapper {
        Some(Wrapper::Result) => format!("let Ok(encoded) = {encoding} else {{ return }};"),
        Some(Wrapper::Option) => format!("let Some(encoded) = {encoding} else {{ return }};"),
        None => format!("let encoded = {encoding};"),
    };
    let refused = format!("else {{ panic!(\"{BROKEN} failed: the result was refused\") }}");
    let restored = match decode.wrapper {
        Some(Wrapper::Result) => format!("let Ok(decoded) = {decoding} {refused};"),
        Some(Wrapper::Option) => format!("let Some(decoded) = {decoding} {refused};"),
        None => format!("let decoded = {decoding};"),
    };
    let (before, after) = (as_bytes("input", &data.ty), as_bytes("decoded", decoded_ty));
    let template =
        format!("{{ {setup} {accepted} {restored} assert_eq!({after}, {before}, \"{BROKEN} changed the input\"); }}");
    let mut params = encode.params.clone();
    params[receivers] = Param { pass: Pass::Shared, slice: true, exact: false, ..data.clone() };
    let imports = [&*encode.imports, &decode.imports].concat();
    Some(Operation {
        template,
        params,
        imports,
        function: encode.function,
        role: Role::RoundTrip,
        ..Operation::default()
    })
}
