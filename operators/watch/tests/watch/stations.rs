//! Real stations' readings.

use std::path::PathBuf;

use soilflow_records::{Time, real};
use soilflow_watch::Reading;

use crate::support::{hour_of, probe};

/// One depth of one row.
pub struct Record {
    pub hour: f64,
    pub depth_cm: f64,
    pub moisture: f64,
    pub celsius: Option<f64>,
    /// The ISMN's.
    pub flags: String,
}

impl Record {
    pub fn reading(&self) -> Reading<'static> {
        let temperature_c = self.celsius.map(real);
        Reading { temperature_c, ..probe(self.hour, self.depth_cm, self.moisture) }
    }
}

fn data(path: &str) -> PathBuf {
    PathBuf::from(std::env::var("SOILFLOW_TEST_DATA").unwrap()).join("field").join(path)
}

/// From the digits of a date, and of an hour if there is one.
fn hour(text: &str) -> f64 {
    let digits: String = text.chars().filter(char::is_ascii_digit).chain("00".chars()).collect();
    let [year, month, day, hour] = [0..4, 4..6, 6..8, 8..10].map(|part| &digits[part]);
    hour_of(format!("{year}-{month}-{day}T{hour}:00:00Z").parse::<Time>().unwrap())
}

pub fn kings_creek() -> Vec<Record> {
    let text =
        std::fs::read_to_string(data("kansas-stations/kings_creek_2022_2023_hourly.csv")).unwrap();
    let mut lines = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let column = |name: &str| header.iter().position(|known| *known == name).unwrap();
    let mut records = Vec::new();
    for row in lines {
        let number = |name: &str| row[column(name)].parse().ok().filter(|value| *value > -99.0);
        let hour = hour(row[column("datetime")]);
        records.extend([5.0, 20.0, 40.0].into_iter().filter_map(|depth_cm| {
            let moisture = number(&format!("vwc_{depth_cm}cm"))?;
            let celsius = number(&format!("soiltemp_{depth_cm}cm"));
            Some(Record { hour, depth_cm, moisture, celsius, flags: String::new() })
        }));
    }
    records
}

pub fn ismn() -> Vec<Vec<Record>> {
    let files = std::fs::read_dir(data("ismn-stations")).unwrap().map(|file| file.unwrap().path());
    let station = |path| {
        let text = std::fs::read_to_string(path).unwrap();
        let lines = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).skip(1);
        let record = |line: &str| {
            let cells: Vec<_> = line.split_whitespace().collect();
            let (moisture, flags) = (cells[2].parse().unwrap(), cells[3].into());
            Record { hour: hour(&line[..16]), depth_cm: 5.0, moisture, celsius: None, flags }
        };
        lines.map(record).collect()
    };
    files.map(station).collect()
}
