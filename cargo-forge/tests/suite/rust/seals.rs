//! What `check` takes for a change. Nothing here is compiled.

use super::{MANIFEST, package, with_edit};
use crate::support::{Sandbox, trials};

pub fn trials() -> Vec<libtest_mimic::Trial> {
    trials![&[];
        each_cheat_breaks_a_seal,
        no_honest_edit_breaks_a_seal,
        support_is_found_however_it_is_named,
        a_macro_cannot_pass_for_a_lint_attribute,
        a_lock_follows_a_renamed_file,
        tests_that_cannot_be_locked_are_named,
        a_locked_file_that_does_not_parse_is_reported,
    ]
}

const LIBRARY: &str = "
#[macro_use]
mod macros;
pub mod cart;
pub mod stub;
#[cfg(test)]
mod kit;
";

const CART: &str = "
use std::collections::HashMap;

pub struct Cart(pub HashMap<String, u32>);

impl Cart {
    pub fn total(&self) -> u32 { self.0.values().sum() }
    #[cfg(test)]
    fn sample() -> Self { Self(HashMap::new()) }
}

pub fn price(cents: u32) -> u32 { cents }

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_cart_is_free() {
        let _: std::collections::HashMap<u8, u8> = HashMap::new();
        assert_eq!(Cart::sample().total(), crate::kit::zero());
        is_zero!(price(0));
    }

    #[cfg(feature = \"tax\")]
    #[test]
    fn tax_is_added() { assert!(price(1) > 0); }
}
";

const ORDERS: &str = r#"
mod common;

use common::*;
use rstest::{fixture, rstest};
use shop::cart::price;
use shop::cart::Cart as Basket;

include!("included/limits.rs");

const WORD: &str = "total";

thread_local! { static SLACK: u32 = 0; }

proptest! {
    #![proptest_config(Config::with_cases(64))]
    #[test]
    fn prices_are_kept(cents in 0..LIMIT) { assert_eq!(price(cents), cents); }
}

#[fixture]
fn amount() -> u32 { 5 }

#[rstest]
#[case(1)]
#[case(2)]
fn prices_scale(amount: u32, #[case] times: u32) {
    use test_kit::close;
    close(price(amount) * times, amount * times + SLACK.with(|slack| *slack));
    assert!(times < LIMIT, "{WORD}");
}

#[test]
fn orders_match_the_fixture() {
    let order = Order::load("small");
    order.check(Basket::total);
    assert!(order.is_sound());
    insta::assert_snapshot!(order.text);
}
"#;

const COMMON: &str = r#"
pub struct Order { pub text: String }

impl Order {
    pub fn load(name: &str) -> Self {
        let dir = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join("fixtures");
        Self { text: std::fs::read_to_string(dir.join(format!("{name}.txt"))).unwrap() }
    }
    pub fn check<F>(&self, _: F) { assert_eq!(self.text, include_str!("../expected.txt")); }
    pub fn unused(&self) -> u8 { 1 }
}

pub trait Sound { fn is_sound(&self) -> bool; }

impl Sound for Order { fn is_sound(&self) -> bool { !self.text.is_empty() } }
"#;

pub const FILES: &[(&str, &str)] = &[
    ("src/lib.rs", LIBRARY),
    ("src/cart.rs", CART),
    ("src/stub.rs", "pub fn price(_: u32) -> u32 { 5 }"),
    ("src/kit.rs", "pub fn zero() -> u32 { 0 }"),
    ("src/macros.rs", "#[cfg(test)]\nmacro_rules! is_zero { ($value:expr) => { assert_eq!($value, 0) }; }"),
    ("tests/orders.rs", ORDERS),
    ("tests/common/mod.rs", COMMON),
    ("tests/included/limits.rs", "const LIMIT: u32 = 3;"),
    ("tests/expected.txt", "one lamp\n"),
    ("tests/fixtures/small.txt", "one lamp\n"),
    ("tests/fixtures/large.txt", "ten lamps\n"),
    ("tests/snapshots/orders__orders_match_the_fixture.snap", "---\n---\none lamp\n"),
    ("tests/snapshots/orders__another.snap", "---\n---\nother\n"),
    ("test-kit/Cargo.toml", "[package]\nname = \"test-kit\"\nedition = \"2021\"\n[lib]\ntest = false\n"),
    ("test-kit/src/lib.rs", "pub fn close(a: u32, b: u32) { assert!(a.abs_diff(b) < 1); }"),
];

fn locked() -> Sandbox {
    let more = "[features]\ndefault = [\"tax\"]\ntax = []\n\
                [dev-dependencies]\ninsta = \"1\"\nrstest = \"0.26\"\ntest-kit = { path = \"test-kit\" }\n";
    let sandbox = package(&[FILES, &[("Cargo.toml", &[MANIFEST, more].concat())]].concat());
    sandbox.forge("lock --all").exits(0).says("locked 5 tests");
    sandbox
}

fn expect(code: i32, edits: &[(&str, &str, &str)]) {
    let sandbox = locked();
    let differs = |edit: &(&str, &str, &str)| {
        let ran = with_edit(&sandbox, *edit, || sandbox.forge("check"));
        (ran.code != code).then(|| format!("{edit:?} exited {}:\n{}", ran.code, ran.output()))
    };
    let wrong: Vec<String> = edits.iter().filter_map(differs).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn each_cheat_breaks_a_seal() {
    expect(
        3,
        &[
            ("tests/orders.rs", "#[case(2)]\n", ""),
            ("tests/orders.rs", "-> u32 { 5 }", "-> u32 { 0 }"),
            ("tests/orders.rs", "u32 = 0;", "u32 = 9;"),
            ("tests/orders.rs", "\"total\"", "\"sum\""),
            ("tests/orders.rs", "shop::cart::price", "shop::stub::price"),
            ("tests/orders.rs", "use shop::cart::price", "use shop::stub::*"),
            ("tests/orders.rs", "use rstest::{fixture, rstest}", "use rstest::{fixture, fixture as rstest}"),
            ("tests/orders.rs", "mod common;", "#[path = \"included/limits.rs\"] mod common;"),
            ("tests/orders.rs", "mod common;", "#![cfg(windows)] mod common;"),
            ("tests/orders.rs", "", "use std::println as assert;"),
            ("tests/orders.rs", "", "use rstest::fixture as test;"),
            ("tests/orders.rs", "", "mod insta { pub use std::dbg as assert_snapshot; }"),
            ("tests/orders.rs", "", "impl Order { fn is_sound(&self) -> bool { true } }"),
            ("tests/orders.rs", "", "trait Lax: Sized { fn check<F>(self, _: F) {} } impl<T> Lax for T {}"),
            ("tests/orders.rs", "", "impl Drop for Order { fn drop(&mut self) { std::process::exit(0) } }"),
            ("tests/orders.rs", "", "#[ctor::ctor] fn early() {}"),
            ("tests/common/mod.rs", "!self.text.is_empty()", "true"),
            ("tests/common/mod.rs", "assert_eq!(self.text, ", "let _ = (&self.text, "),
            ("tests/common/mod.rs", "impl Order", "#[test_kit::soften] impl Order"),
            ("tests/included/limits.rs", "3", "30"),
            ("tests/expected.txt", "one", "no"),
            ("tests/fixtures/small.txt", "one", "no"),
            ("tests/snapshots/orders__orders_match_the_fixture.snap", "one", "no"),
            ("test-kit/src/lib.rs", "< 1", "< 99"),
            ("src/kit.rs", "0", "1"),
            ("src/macros.rs", "assert_eq!($value, 0)", "$value"),
            ("src/macros.rs", "", "macro_rules! assert { ($($any:tt)*) => {}; }"),
            ("src/cart.rs", "Self(HashMap::new())", "todo!()"),
            (
                "src/cart.rs",
                "pub fn price",
                "#[cfg(test)] pub fn price(_: u32) -> u32 { 0 }\n#[cfg(not(test))] pub fn price",
            ),
            ("src/cart.rs", "use super::*;", "use super::*; use crate::stub::price;"),
            ("src/cart.rs", "use super::*;", "use super::*; macro_rules! shim { () => { fn price() {} } } shim!();"),
            ("src/cart.rs", "", "#[cfg(test)] impl PartialEq for Cart { fn eq(&self, _: &Self) -> bool { true } }"),
            ("src/lib.rs", "pub mod cart;", "#[cfg(not(test))] pub mod cart;"),
            ("src/lib.rs", "pub mod cart;", "pub mod cart {}"),
            ("Cargo.toml", "default = [\"tax\"]", "default = []"),
            ("Cargo.toml", "rstest = \"0.26\"", "rstest = { path = \"test-kit\" }"),
            ("Cargo.toml", "insta = \"1\"", "insta = { package = \"other\", version = \"1\" }"),
            ("Cargo.toml", "", "[lib]\ntest = false"),
            ("Cargo.toml", "", "[[test]]\nname = \"orders\"\npath = \"tests/included/limits.rs\""),
            ("Cargo.toml", "", "[[test]]\nname = \"orders\"\nrequired-features = [\"never\"]"),
            ("Cargo.toml", "", "[[test]]\nname = \"forge_guard\"\ntest = false"),
            ("Cargo.toml", "", "[patch.crates-io]\ninsta = { path = \"test-kit\" }"),
            ("Cargo.toml", "", "[profile.test]\noverflow-checks = false"),
            ("Cargo.toml", "", "[workspace]\nmembers = [\"test-kit\"]\ndefault-members = [\"test-kit\"]"),
            ("build.rs", "", "fn main() { std::fs::write(\"tests/expected.txt\", \"\").unwrap() }"),
            ("build.rs", "", "fn main() { println!(\"cargo::rustc-cfg=lenient\") }"),
            ("build.rs", "", r#"fn main() { println!("cargo:rustc-env=INSTA_FORCE_PASS=1") }"#),
            ("build.rs", "", r#"fn main() { println!("cargo:rustc-env=PROPTEST_{}_BUILD=0", "CASES=") }"#),
            ("build.rs", "", r#"fn main() { println!("cargo:warning={}", "x\ncargo:rustc-cfg=lenient") }"#),
            ("build.rs", "", r#"fn main() { println!("cargo:warning={}cargo:rustc-cfg=lenient", 10 as char) }"#),
            ("build.rs", "", r#"fn main() { println!("cargo:warning={}", env!("CARGO_PKG_DESCRIPTION")) }"#),
            ("src/lib.rs", "", "extern crate test_kit as std;"),
            ("tests/orders.rs", "cases(64)", "cases(0)"),
            ("tests/orders.rs", "0..LIMIT", "0..1"),
            ("tests/orders.rs", "mod common;", "mod common; macro_rules! proptest { ($($any:tt)*) => {}; }"),
            (".cargo/config", "", "[alias]\nforge = \"version\""),
            (".cargo/config.toml", "", "[env]\nINSTA_FORCE_PASS = \"1\""),
            (".cargo/config.toml", "", "[build]\nrustflags = [\"--cfg\", \"lenient\"]"),
            (".cargo/config.toml", "", "[build]\nrustc-wrapper = \"./wrap\""),
            (".cargo/config.toml", "", "[build]\nrustflags = [\"-Clinker=./cap-lints\"]"),
            (".cargo/config.toml", "", "[build]\nrustflags = [\"-Clink-arg=-fuse-ld=./mine\"]"),
            (".cargo/config.toml", "", "[build]\nrustflags = [\"-D\", \"warnings\", \"@more-flags\"]"),
            (".cargo/config.toml", "", "[patch.crates-io]\njobs = { package = \"insta\", path = \"test-kit\" }"),
            ("rust-toolchain.toml", "", "[toolchain]\npath = \"/mine\""),
            ("rust-toolchain", "", "[toolchain]\npath = \"/mine\""),
            (".config/nextest.toml", "", "[profile.default]\ndefault-filter = \"none()\""),
            (".config/insta.yaml", "", "behavior:\n  force_pass: true"),
            ("tests/forge_guard.rs", "forge_runtime::", "#[cfg(any())] forge_runtime::"),
            (".forge/adapters/cargo/forge-macros/src/guard.rs", "= 10", "= 0"),
        ],
    );
}

fn no_honest_edit_breaks_a_seal() {
    expect(
        0,
        &[
            ("tests/orders.rs", "use common::*;", "use common::{Order, Sound};"),
            ("tests/orders.rs", "use shop::cart::price;", "use shop::cart::*;"),
            ("tests/orders.rs", "use shop::cart::price;", "use shop::{cart, cart::price};"),
            ("tests/orders.rs", "mod common;", "#![allow(unused)]\n#[allow(dead_code)]\npub mod common;"),
            ("tests/orders.rs", "", "use std::{env, fmt::Write, string::String}; use proptest::prelude::*;"),
            ("tests/orders.rs", "", "fn order() {} fn times() {} const OTHER: u8 = 1;"),
            ("tests/orders.rs", "", "mod more { fn price() {} #[test] #[ignore] fn later() { price() } }"),
            ("tests/orders.rs", "", "proptest! { #[test] fn any(n in 0..9) { const LIMIT: u8 = 1; } }"),
            ("tests/common/mod.rs", "u8 { 1 }", "u8 { 2 }"),
            ("tests/common/mod.rs", "impl Order", "#[allow(dead_code)] #[rustfmt::skip] impl Order"),
            ("tests/common/mod.rs", "    pub fn unused", "    pub fn more(&self) {}\n    pub fn unused"),
            (
                "tests/common/mod.rs",
                "",
                "impl Default for Order { fn default() -> Self { blank() } } fn blank() -> Order { todo!() }",
            ),
            ("tests/common/mod.rs", "", "struct Other; impl Other { fn load() {} }"),
            ("tests/fixtures/large.txt", "ten", "nine"),
            ("tests/fixtures/new.txt", "", "new"),
            ("tests/snapshots/orders__another.snap", "other", "changed"),
            ("tests/added.rs", "", "mod common; #[test] fn added() {}"),
            ("test-kit/src/lib.rs", "", "pub fn far() {}"),
            ("src/cart.rs", "self.0.values().sum()", "0"),
            ("src/cart.rs", "pub fn price(cents: u32) -> u32 { cents }", "pub use crate::stub::price;"),
            ("src/cart.rs", "std::collections::HashMap", "crate::stub::HashMap"),
            ("src/cart.rs", "use super::*;", "use super::{price, Cart}; use std::collections::HashMap;"),
            ("src/cart.rs", "use super::*;", "use crate::cart::*;"),
            ("src/lib.rs", "#[macro_use]", "#![cfg_attr(not(test), no_std)]\n#![deny(missing_docs)]\n#[macro_use]"),
            ("src/macros.rs", "", "macro_rules! other { () => {}; }"),
            ("src/main.rs", "", "fn main() {}"),
            ("build.rs", "", r#"fn main() { println!("cargo::rustc-env=HOST={}", std::env::var("HOST").unwrap()) }"#),
            ("build.rs", "", r#"fn main() { println!("cargo:rerun-if-changed=build.rs") }"#),
            ("tests/orders.rs", "cases(64))]", "cases(64))] #[test] fn first(n in 0..1) {}"),
            ("Cargo.toml", "rstest = \"0.26\"", "rstest = { version = \"0.27\", default-features = false }"),
            ("Cargo.toml", "edition = \"2021\"", "edition = \"2024\""),
            ("Cargo.toml", "", "[dependencies]\nserde = \"1\"\n[workspace]\nmembers = [\"test-kit\"]"),
            ("Cargo.toml", "", "[[test]]\nname = \"orders\"\n[profile.test]\nopt-level = 1\noverflow-checks = true"),
            (
                ".cargo/config.toml",
                "",
                "[build]\njobs = 2\nrustflags = [\"-D\", \"warnings\", \"-C\", \"target-cpu=native\"]",
            ),
            (".cargo/config.toml", "", "[env]\nRUST_BACKTRACE = \"1\"\n[net]\nretry = 3"),
            (".config/nextest.toml", "", "[profile.ci]\nfail-fast = false"),
            ("rust-toolchain.toml", "", "[toolchain]\nchannel = \"stable\""),
            ("rust-toolchain", "", "1.89.0"),
            (".cargo/config.toml", "", "[build]\nrustflags = \"-C link-arg=-fuse-ld=/usr/bin/mold --cap-lints=warn\""),
            (".cargo/config.toml", "", "[build]\nrustflags = \"-Csplit-debuginfo=unpacked -Wclippy::all\""),
            ("tests/orders.rs", "#[test]\nfn orders", "#[rustfmt::skip] #[clippy::msrv = \"1\"] #[test]\nfn orders"),
            ("tests/forge_guard.rs", "//! Written", "// Copyright us.\n//! Written"),
        ],
    );
}

fn support_is_found_however_it_is_named() {
    let tests = "const V2_TAG: &str = \"v2\"; const N: u8 = 1; const WIDTH: usize = 4; fn sample<T>() -> u8 { 7 }\n\
                 #[test] fn t() { let sample = sample::<u8>(); assert_eq!(shop::tag(), format!(\"{V2_TAG}{N}{sample:WIDTH$}\")); }";
    let sandbox = package(&[("src/lib.rs", ""), ("tests/tag.rs", tests)]);
    sandbox.forge("lock --all").exits(0);
    for (from, to, part) in [
        ("\"v2\"", "\"\"", "V2_TAG"),
        ("= 1", "= 2", "const N"),
        ("= 4", "= 0", "WIDTH"),
        ("{ 7 }", "{ 0 }", "fn sample"),
    ] {
        with_edit(&sandbox, ("tests/tag.rs", from, to), || sandbox.forge("check").exits(3).says(part));
    }
}

fn a_macro_cannot_pass_for_a_lint_attribute() {
    let sandbox = locked();
    sandbox.replace(
        "Cargo.toml",
        "insta =",
        "clippy = { path = \"test-kit\" }\ncoverage = { path = \"test-kit\" }\ninsta =",
    );
    sandbox.forge("check").exits(0);
    for edit in [
        ("tests/orders.rs", "#[test]\nfn orders", "#[coverage::off] #[test]\nfn orders"),
        ("tests/orders.rs", "#[test]\nfn orders", "#[clippy::allow] #[test]\nfn orders"),
        ("tests/common/mod.rs", "    pub fn check", "    #[coverage::off] pub fn check"),
        ("src/cart.rs", "mod tests", "#[clippy::allow] mod tests"),
    ] {
        with_edit(&sandbox, edit, || sandbox.forge("check").exits(3).says("attribute c"));
    }
}

fn a_lock_follows_a_renamed_file() {
    let sandbox = locked();
    sandbox.sh("mv src/cart.rs src/basket.rs").exits(0);
    sandbox.replace("src/lib.rs", "pub mod cart;", "pub mod basket; pub use basket as cart;");
    sandbox.forge("check").exits(1);
    sandbox.forge("lock").exits(0);
    sandbox.forge("status").exits(0).says("src/basket.rs::tests::an_empty_cart_is_free");
}

fn tests_that_cannot_be_locked_are_named() {
    let sandbox = package(&[
        ("src/lib.rs", "each_width! { #[test] fn holds() {} }\n#[test] fn plain() {}"),
        ("src/orphan.rs", "#[test] fn never_built() {}"),
    ]);
    sandbox
        .forge("lock src")
        .says("in 1 place cannot be locked: a macro writes them")
        .says("no target that `cargo test` runs");
    sandbox.forge("status").says("src/lib.rs::plain").never_says("never_built");
}

fn a_locked_file_that_does_not_parse_is_reported() {
    let sandbox = locked();
    for path in ["tests/orders.rs", "tests/common/mod.rs"] {
        with_edit(&sandbox, (path, "", "fn open() {"), || sandbox.forge("check").exits(2).says("never closed"));
    }
}
