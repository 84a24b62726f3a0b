/// The seconds in a span such as `1h30m`.
pub fn seconds(text: &str) -> u32 {
    let (mut total, mut count) = (0, 0);
    for symbol in text.chars() {
        match symbol.to_digit(10) {
            Some(digit) => count = count * 10 + digit,
            None => total += count * unit(symbol),
        }
    }
    total
}

fn unit(symbol: char) -> u32 {
    match symbol {
        'h' => 3600,
        'm' => 60,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use forge_runtime::adversarial;

    #[adversarial]
    fn units_add_up() {
        for (text, want) in [("2m", 120), ("1m5s", 65)] {
            assert_eq!(seconds(text), want);
        }
    }

    #[test]
    fn an_hour_is_long() {
        assert_eq!(unit('h'), 3600);
    }
}
