pub fn same(got: u32, want: u32) {
    assert_eq!(got, want);
}

pub fn recorded() -> Vec<(String, u32)> {
    let table = std::fs::read_to_string("tests/data/spans.txt").unwrap();
    let rows = table.lines().filter_map(|row| row.split_once(' '));
    rows.map(|(text, want)| (text.to_owned(), want.parse().unwrap())).collect()
}
