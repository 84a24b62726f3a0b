//! Spells the leaves of a program.

use crate::harden::builtin::runs::runs;
use forge_search::plan::Int;

/// `ty` is the type's name, which is written only if the literal must be `exact`.
pub fn integer(value: i128, int: Int, ty: &str, exact: bool) -> String {
    let (below_max, above_min) = (int.max().wrapping_sub(value), value.wrapping_sub(int.min()));
    match (below_max, above_min) {
        (0, _) if int.bits > 8 || int.signed => return format!("{ty}::MAX"),
        (_, 0) if int.signed => return format!("{ty}::MIN"),
        (1..=64, _) if int.bits > 16 => return format!("{ty}::MAX - {below_max}"),
        (_, 1..=64) if int.bits > 16 && int.signed => return format!("{ty}::MIN + {above_min}"),
        _ => {}
    }
    let negative = int.signed && value < 0;
    let mut digits = if negative { value.unsigned_abs() } else { value as u128 }.to_string();
    if digits.len() > 4 {
        (1..digits.len()).rev().skip(2).step_by(3).for_each(|at| digits.insert(at, '_'));
    }
    format!("{}{digits}{}", if negative { "-" } else { "" }, if exact { format!("_{ty}") } else { String::new() })
}

pub fn float(value: f64, ty: &str, exact: bool) -> String {
    let largest = if ty == "f32" { f64::from(f32::MAX) } else { f64::MAX };
    let name = match value {
        _ if value.is_nan() => "NAN",
        f64::INFINITY => "INFINITY",
        f64::NEG_INFINITY => "NEG_INFINITY",
        _ if value == largest => "MAX",
        _ if value == -largest => "MIN",
        _ => {
            let digits = if ty == "f32" { format!("{:?}", value as f32) } else { format!("{value:?}") };
            return if exact { format!("{digits}_{ty}") } else { digits };
        }
    };
    format!("{ty}::{name}")
}

/// A `String` made of repeats, if `text` has long runs.
pub fn repeated_text(text: &str) -> Option<String> {
    let chars: Vec<char> = text.chars().collect();
    let quoted = |unit: &[char]| format!("{:?}", String::from_iter(unit));
    concatenation(&runs(&chars), &quoted, &quoted)
}

/// A `Vec<u8>` made of repeats, if `bytes` has long runs.
pub fn repeated_bytes(bytes: &[u8]) -> Option<String> {
    match &*runs(bytes) {
        [([byte], count @ 2..)] => Some(format!("vec![{byte}_u8; {count}]")),
        runs => concatenation(runs, &byte_string, &|unit| format!("&{}[..]", byte_string(unit))),
    }
}

/// A reference to an array.
pub fn bytes(bytes: &[u8], exact: bool) -> String {
    let printable = bytes.iter().filter(|byte| byte.is_ascii_graphic() || **byte == b' ').count();
    if printable * 2 >= bytes.len() {
        return byte_string(bytes);
    }
    let mut items: Vec<String> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
    items[0] += if exact { "_u8" } else { "" };
    format!("&[{}]", items.join(", "))
}

fn byte_string(bytes: &[u8]) -> String {
    format!("b\"{}\"", bytes.escape_ascii())
}

type Spell<'a, T> = &'a dyn Fn(&[T]) -> String;

fn concatenation<T>(runs: &[(&[T], usize)], literal: Spell<'_, T>, slice: Spell<'_, T>) -> Option<String> {
    let part = |&(unit, count): &(&[T], usize)| match count {
        1 => slice(unit),
        _ => format!("&{}.repeat({count})[..]", literal(unit)),
    };
    match runs {
        [] | [(_, 1)] => None,
        [(unit, count)] => Some(format!("{}.repeat({count})", literal(unit))),
        _ => Some(format!("[{}].concat()", Vec::from_iter(runs.iter().map(part)).join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_a_person_would() {
        let (signed, unsigned) =
            (Int { bits: 32, signed: true, size: false }, Int { bits: 128, signed: false, size: false });
        assert_eq!(integer(-1_234_567, signed, "i32", true), "-1_234_567_i32");
        assert_eq!(integer(i128::from(i32::MIN) + 1, signed, "i32", false), "i32::MIN + 1");
        assert_eq!(integer(-1, unsigned, "u128", false), "u128::MAX");
        assert_eq!(float(f64::from(0.1_f32), "f32", true), "0.1_f32");
        assert_eq!(float(f64::NEG_INFINITY, "f64", false), "f64::NEG_INFINITY");
    }

    #[test]
    fn long_runs_become_repeats() {
        assert_eq!(repeated_text("abab"), None);
        assert_eq!(repeated_text(&"é[".repeat(40)).unwrap(), r#""é[".repeat(40)"#);
        let framed = repeated_text(&format!("\"{}x", "0".repeat(30))).unwrap();
        assert_eq!(framed, r#"["\"", &"0".repeat(30)[..], "x"].concat()"#);
        assert_eq!(repeated_bytes(&[0; 1024]).unwrap(), "vec![0_u8; 1024]");
    }
}
