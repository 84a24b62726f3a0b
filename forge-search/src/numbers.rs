//! Integers, floats and characters that tend to break things.

use super::literals::Literals;
use super::plan::Int;

const ROUND: &[i128] = &[
    10, 12, 13, 16, 24, 28, 29, 30, 31, 32, 36, 37, 59, 60, 61, 63, 64, 65, 99, 100, 127, 128, 255, 256, 360, 365, 366,
    999, 1000, 1024, 1970, 2000, 2024,
];

const FLOATS: &[f64] = &[0.0, 1.0, 0.5, 0.1, 0.01, 0.25, 0.99, 1.5, 2.0, 10.0, 90.0, 100.0, 180.0, 255.0, 360.0, 999.5];

const EXTREME_FLOATS: &[f64] = &[
    f64::MAX,
    f64::MIN_POSITIVE,
    f64::EPSILON,
    5e-324,
    1.0 - f64::EPSILON,
    f32::MAX as f64,
    f32::MIN_POSITIVE as f64,
    u64::MAX as f64,
    i64::MAX as f64,
    u32::MAX as f64,
    9_007_199_254_740_992.0,
];

/// Several bytes long, of no width or double width, spaces and digits beyond ASCII, or changing length with case.
const AWKWARD: &[char] = &[
    'é',
    'é',
    'É',
    'ß',
    'ÿ',
    'İ',
    'ı',
    'ǅ',
    'ŉ',
    'Ⱥ',
    'ẞ',
    'Σ',
    'я',
    'ﬁ',
    '€',
    '€',
    '中',
    '한',
    'あ',
    'א',
    '٣',
    '²',
    '½',
    '１',
    'µ',
    '—',
    '’',
    '😀',
    '😀',
    '𐐀',
    '🇺',
    '\u{80}',
    '\u{85}',
    '\u{a0}',
    '\u{ad}',
    '\u{301}',
    '\u{200b}',
    '\u{200d}',
    '\u{2003}',
    '\u{2028}',
    '\u{202e}',
    '\u{212a}',
    '\u{3000}',
    '\u{d7ff}',
    '\u{fe0f}',
    '\u{feff}',
    '\u{fffd}',
    '\u{ffff}',
    '\u{10ffff}',
    '\0',
    '\t',
    '\n',
    '\r',
    '\u{1b}',
    '\u{7f}',
];

impl Literals {
    pub fn int(&mut self, int: Int) -> i128 {
        let random = &mut self.random;
        let value = match random.below(if self.bold { 16 } else { 9 }) {
            0..=2 => random.below(4) as i128,
            3 | 4 => random.low(70) as i128,
            5 => random.among(ROUND),
            6 | 7 => {
                random.pick(&self.related).map_or(1, |&related| related.wrapping_add(random.among(&[-1, 0, 0, 1])))
            }
            8 => random.pick(&self.plan.numbers).map_or(2, |&mined| mined.wrapping_add(random.among(&[-1, 0, 0, 1]))),
            9 | 10 => int.max() - random.low(3) as i128,
            11 => int.min() + random.low(3) as i128,
            12 => (1i128 << random.below(int.bits as usize)).wrapping_add(random.among(&[-1, 0, 1])),
            13 => 10i128.pow(random.below(int.bits as usize * 3 / 10 + 1) as u32) - random.below(2) as i128,
            _ => {
                (i128::from(random.bits()) << 64 | i128::from(random.bits()))
                    >> (128 - 1 - random.below(int.bits as usize))
            }
        };
        let value = if self.bold { value } else { value.rem_euclid(4096) };
        let value = int.wrap(if int.signed && random.one_in(5) { value.wrapping_neg() } else { value });
        self.related.push(value);
        value
    }

    pub fn change_int(&mut self, value: i128, int: Int) -> i128 {
        let changed = match self.random.below(if self.bold { 9 } else { 4 }) {
            0 | 1 => return self.int(int),
            2 => value.wrapping_add(1 + self.random.low(16) as i128),
            3 if value > 0 || int.signed || self.bold => value.wrapping_sub(1),
            4 => value ^ 1 << self.random.below(int.bits as usize),
            5 => value.wrapping_mul(self.random.among(&[-1, 2, 10])),
            6 | 7 => match self.comparison() {
                Some((from, to)) => value.wrapping_add(i128::from(to.wrapping_sub(from) as i64)),
                None => return self.int(int),
            },
            _ => value / 2,
        };
        int.wrap(changed)
    }

    pub fn float(&mut self, bits: u32) -> f64 {
        let random = &mut self.random;
        let value = match random.below(if self.bold { 14 } else { 9 }) {
            0..=2 => random.among(FLOATS),
            3 => random.below(1000) as f64 / 1000.0,
            4 => random.low(100_000) as f64 / 100.0,
            5 => random.low(20) as f64,
            6 => random.pick(&self.plan.floats).copied().unwrap_or(3.0),
            7 => random.pick(&self.related).map_or(1.0, |&related| related as f64),
            8 => random.among(&[f64::NAN, f64::INFINITY]),
            9 | 10 => random.among(EXTREME_FLOATS),
            11 => 10f64.powi(random.low(309) as i32),
            12 => 10f64.powi(-(random.low(320) as i32)),
            _ => f64::from_bits(random.bits()),
        };
        narrow(if random.one_in(5) { -value } else { value }, bits)
    }

    pub fn change_float(&mut self, value: f64, bits: u32) -> f64 {
        let changed = match self.random.below(8) {
            0 => value * self.random.among(&[-1.0, 0.1, 0.5, 2.0, 10.0, 1000.0]),
            1 => value + self.random.among(&[-1.0, -0.5, -0.001, 0.001, 0.5, 1.0]),
            2 if bits == 32 => f64::from((value as f32).next_down()),
            2 => value.next_down(),
            3 => value.next_up(),
            _ => return self.float(bits),
        };
        narrow(changed, bits)
    }

    pub fn char(&mut self) -> char {
        match self.random.below(10) {
            0..=2 => self.awkward_char(),
            3 => self.random.among(&['a', 'b', 'A', 'z', '0', '1', '9', ' ']),
            4 | 5 => {
                let word = self.word();
                char::from(self.random.pick(word).map_or(b'-', |byte| byte & 0x7f))
            }
            6 => {
                let mined = self.random.pick(&self.plan.numbers).map(|&number| number as u32);
                let any = self.random.low(0x11_0000) as u32;
                char::from_u32(mined.filter(|_| self.random.one_in(2)).unwrap_or(any)).unwrap_or('?')
            }
            _ => char::from(b' ' + self.random.below(95) as u8),
        }
    }

    pub fn awkward_char(&mut self) -> char {
        self.random.among(AWKWARD)
    }

    /// A number as text.
    pub fn numeral(&mut self) -> String {
        let bits = self.random.among(&[8, 16, 32, 64, 128]);
        let edge = Int { bits, signed: self.random.one_in(2), size: false }.max() as u128;
        let sign = self.random.among(&["", "", "", "", "-", "-", "+"]);
        let digits = match self.random.below(10) {
            0 | 1 => self.random.low(100).to_string(),
            2 => self.random.among(ROUND).to_string(),
            3 | 4 => edge.wrapping_add(self.random.below(2) as u128).to_string(),
            5 => self.random.among(&["9", "9", "0", "1", "f"]).repeat(1 + self.random.below(45)),
            6 => format!("{edge:x}"),
            7 => format!("1e{}{}", self.random.among(&["", "-"]), self.random.among(&[9, 19, 39, 309, edge])),
            8 => format!("{}.{}1", self.random.below(2), self.random.among(&["0", "9"]).repeat(self.random.low(45))),
            _ => (self.random.bits() >> self.random.below(64)).to_string(),
        };
        format!("{sign}{digits}")
    }
}

/// `value` as a float of this many bits can hold it. There is one NaN, because a test can write only one.
pub fn narrow(value: f64, bits: u32) -> f64 {
    match bits {
        _ if value.is_nan() => f64::NAN,
        32 if value.is_finite() => f64::from((value as f32).clamp(f32::MIN, f32::MAX)),
        _ => value,
    }
}
