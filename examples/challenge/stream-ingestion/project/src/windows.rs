use crate::reading::Reading;
use std::collections::BTreeMap;

/// By the window's start and the sensor.
pub type Totals = BTreeMap<(i64, String), i128>;

pub struct Windows {
    width: i64,
    sums: BTreeMap<(i64, String), f64>,
}

impl Windows {
    pub fn new(width: i64) -> Self {
        assert!(width > 0, "a window must have a positive width");
        Self { width, sums: BTreeMap::new() }
    }

    pub fn start_of(&self, time: i64) -> i64 {
        time / self.width * self.width
    }

    pub fn add(&mut self, reading: &Reading) {
        let key = (self.start_of(reading.time), reading.sensor.clone());
        *self.sums.entry(key).or_default() += reading.value as f64;
    }

    pub fn into_totals(self) -> Totals {
        self.sums.into_iter().map(|(key, sum)| (key, sum as i128)).collect()
    }
}
