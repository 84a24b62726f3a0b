use slug::slug;

#[test]
fn punctuation_becomes_one_hyphen() {
    assert_eq!(slug("Hello, World!"), "hello-world");
}
