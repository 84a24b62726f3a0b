//! Tests of which Ruby spellings have the same digest.

use super::lower::parse;

fn same(a: &str, b: &str) -> bool {
    parse("a.rb", a).unwrap().digest() == parse("b.rb", b).unwrap().digest()
}

#[test]
fn spellings_of_the_same_code_are_equal() {
    for (a, b) in [
        ("f 'a', b", "f(\n  \"a\",\n  b, # why\n)"),
        ("x = 'it\\'s'", "x = %(it's)"),
        ("x = 'a\\b'", "x = \"a\\\\b\""),
        ("x = 'ab'", "x = 'a' \\\n  \"b\""),
        ("x = %w[a b]", "x = ['a', \"b\",]"),
        ("x = %i[a b]", "x = [:a, :'b']"),
        ("f(a: 1)", "f(:a => 1)"),
        ("a = 1; f(a:)", "a = 1; f(a: a)"),
        ("f { |a| g a }", "f do |a|\n  g(a)\nend"),
        ("f(->(a) { a })", "f(lambda { |a| a })"),
        ("g if f", "if f\n  g\nend"),
        ("g unless f", "g if !f"),
        ("x = /a\\/b/", "x = %r{a/b}"),
        ("x = 10000", "x = 10_000"),
        ("x = <<~A\n  a\n   b\nA\n", "x = <<~TEXT\n      a\n       b\n  TEXT\n"),
        ("def f(); end", "def f\nend"),
        ("f", "# frozen_string_literal: true\n=begin\nnote\n=end\nf"),
    ] {
        assert!(same(a, b), "{a} and {b}");
    }
}

#[test]
fn small_differences_of_meaning_are_kept() {
    for (a, b) in [
        ("x = '\\n'", "x = \"\\n\""),
        ("x = '#{a}'", "x = \"#{a}\""),
        ("f g { 1 }", "f g do 1 end"),
        ("f { |a| a }", "f { |a,| a }"),
        ("f(a: 1)", "f({ a: 1 })"),
        ("f('a': 1)", "f('a' => 1)"),
        ("x = (1 + 2) * 3", "x = 1 + 2 * 3"),
        ("x = 1..2", "x = 1...2"),
        ("a.b", "a&.b"),
        ("def f(a) = super", "def f(a) = super()"),
        ("x = /a/", "x = /a/i"),
        ("x = <<-A\n a\nA\n", "x = <<-A\n  a\nA\n"),
        ("x = <<~A\n  # a\nA\n", "x = <<~A\n  # b\nA\n"),
        ("x = 'a'", "# encoding: binary\nx = 'a'"),
        ("f\n__END__\na\n", "f\n__END__\nb\n"),
    ] {
        assert!(!same(a, b), "{a} and {b}");
    }
}
