use intake::lines::Lines;
use intake::seen::Seen;
use intake::windows::Windows;
use intake::Intake;

fn total(stream: &str, start: i64, sensor: &str) -> Option<i128> {
    let mut intake = Intake::new(60);
    intake.feed(stream.as_bytes());
    intake.finish().0.get(&(start, sensor.to_owned())).copied()
}

#[test]
fn a_retry_is_counted_once() {
    assert_eq!(total("1,5,tank,10\r\n1,5,tank,10\n2,59,tank,7", 0, "tank"), Some(17));
}

#[test]
fn a_character_may_be_cut_in_two() {
    let (mut lines, bytes) = (Lines::default(), "café\n".as_bytes());
    assert!(lines.push(&bytes[..4]).is_empty());
    assert_eq!(lines.push(&bytes[4..]), ["café"]);
}

#[test]
fn a_late_reading_is_not_a_duplicate() {
    let mut seen = Seen::default();
    assert_eq!([1, 3, 2, 3].map(|sequence| seen.accept(sequence)), [true, true, true, false]);
}

#[test]
fn a_time_before_the_epoch_has_its_own_window() {
    assert_eq!(Windows::new(60).start_of(-1), -60);
}

#[test]
fn large_values_add_exactly() {
    assert_eq!(total("1,0,meter,9007199254740992\n2,1,meter,1\n", 0, "meter"), Some(9_007_199_254_740_993));
}
