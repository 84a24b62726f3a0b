#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub sequence: u64,
    pub time: i64,
    pub sensor: String,
    pub value: i64,
}

impl Reading {
    pub fn parse(line: &str) -> Option<Self> {
        let [sequence, time, sensor, value] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            sequence: sequence.parse().ok()?,
            time: time.parse().ok()?,
            sensor: sensor.to_owned(),
            value: value.parse().ok()?,
        })
    }
}
