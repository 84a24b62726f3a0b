#[test]
fn multiplies() {
    assert_eq!(shop::total(1234, 3), 3702);
}
