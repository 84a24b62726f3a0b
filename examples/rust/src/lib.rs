//! Reads storage limits such as `250M` from settings, and reports how much of each is used.

/// Why a size could not be read.
#[derive(Debug, PartialEq, Eq)]
pub enum SizeError {
    NotANumber,
    UnknownUnit,
    TooLarge,
}

/// The number of bytes in a size such as `512`, `64K`, `250M` or `2G`.
pub fn parse_size(text: &str) -> Result<u64, SizeError> {
    let text = text.trim();
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 {
        return Err(SizeError::NotANumber);
    }
    let (number, unit) = text.split_at(digits);
    let number: u64 = number.parse().map_err(|_| SizeError::TooLarge)?;
    let bytes_per_unit = match unit.trim_start() {
        "" => 1,
        "K" => 1 << 10,
        "M" => 1 << 20,
        "G" => 1 << 30,
        _ => return Err(SizeError::UnknownUnit),
    };
    Ok(number * bytes_per_unit)
}

/// `name` for a column of a report: at most `width` characters, then `…` if it was cut.
pub fn shorten(name: &str, width: usize) -> String {
    if name.len() <= width {
        return name.to_owned();
    }
    format!("{}…", &name[..width])
}

/// What one account has stored.
#[derive(Debug)]
pub struct Quota {
    limit: u64,
    used: u64,
}

impl Quota {
    /// An empty account that may store `limit` bytes.
    pub fn new(limit: u64) -> Self {
        Self { limit, used: 0 }
    }

    /// Counts `bytes` against the limit if they fit, and says whether they did.
    pub fn store(&mut self, bytes: u64) -> bool {
        let fits = bytes <= self.limit - self.used;
        if fits {
            self.used += bytes;
        }
        fits
    }

    /// From 0 to 100, rounded down.
    pub fn percent_used(&self) -> u8 {
        (u128::from(self.used) * 100 / u128::from(self.limit)) as u8
    }
}
