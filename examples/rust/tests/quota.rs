use quota::{parse_size, shorten, Quota, SizeError};

#[test]
fn sizes_are_read_with_their_units() {
    assert_eq!(parse_size("512"), Ok(512));
    assert_eq!(parse_size(" 64 K"), Ok(65_536));
    assert_eq!(parse_size("2T"), Err(SizeError::UnknownUnit));
    assert_eq!(parse_size("lots"), Err(SizeError::NotANumber));
}

#[test]
fn long_names_are_cut() {
    assert_eq!(shorten("backups", 7), "backups");
    assert_eq!(shorten("backups", 4), "back…");
}

#[test]
fn an_account_stops_at_its_limit() {
    let mut quota = Quota::new(200);
    assert!(quota.store(150));
    assert!(!quota.store(51));
    assert_eq!(quota.percent_used(), 75);
}
