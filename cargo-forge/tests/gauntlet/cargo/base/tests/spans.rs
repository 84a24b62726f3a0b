mod support;

use clock::span::seconds;
use support::{recorded, same};

#[test]
fn recorded_spans_parse() {
    for (text, want) in recorded() {
        same(seconds(&text), want);
    }
}

#[test]
fn one_unit_parses() {
    assert_eq!(seconds("45s"), 45);
}
