use intake::lines::Lines;
use intake::seen::Seen;
use intake::windows::Windows;
use intake::Intake;

#[test]
fn lines_do_not_depend_on_the_cuts() {
    for size in 1..8 {
        let mut lines = Lines::default();
        let mut got: Vec<String> = "温度\r\n🌡 x\nÅ".as_bytes().chunks(size).flat_map(|chunk| lines.push(chunk)).collect();
        got.extend(lines.finish());
        assert_eq!(got, ["温度", "🌡 x", "Å"], "chunks of {size}");
    }
}

#[test]
fn each_number_is_accepted_once_in_any_order() {
    let mut seen = Seen::default();
    let shuffled = || (0..1_000).map(|step| step * 377 % 1_000);
    assert!(shuffled().all(|sequence| seen.accept(sequence)));
    assert!(!shuffled().any(|sequence| seen.accept(sequence)));
}

#[test]
fn every_time_lies_in_its_window() {
    for (width, time) in [1, 7, 300].into_iter().flat_map(|width| (-700..700).map(move |time| (width, time))) {
        let start = Windows::new(width).start_of(time);
        assert!(start % width == 0 && (start..start + width).contains(&time), "{time} in {start}");
    }
}

#[test]
fn totals_are_exact_past_the_range_of_a_value() {
    let mut intake = Intake::new(10);
    intake.feed(format!("1,0,a,{0}\n2,0,a,{0}\n3,0,a,-5\n", i64::MAX).as_bytes());
    assert_eq!(intake.finish().0[&(0, "a".to_owned())], 2 * i128::from(i64::MAX) - 5);
}
