//! Real stations' readings.

use std::collections::BTreeMap;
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

/// By the first column if the file holds several stations. Each depth names its two columns.
fn table(path: &str, time: &str, depths: &[(u8, String, String)]) -> Vec<Vec<Record>> {
    let text = std::fs::read_to_string(data(path)).unwrap();
    let mut lines = text.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let column = |name: &str| header.iter().position(|known| *known == name).unwrap();
    let time = column(time);
    let depths: Vec<_> = depths.iter().map(|(cm, v, c)| (*cm, column(v), column(c))).collect();
    let mut stations: BTreeMap<&str, Vec<Record>> = BTreeMap::new();
    for row in lines {
        let number = |column: usize| row[column].parse().ok().filter(|value| *value > -99.0);
        let hour = hour(row[time]);
        let records = depths.iter().filter_map(|&(cm, moisture, celsius)| {
            let (moisture, celsius) = (number(moisture)?, number(celsius));
            Some(Record { hour, depth_cm: cm.into(), moisture, celsius, flags: String::new() })
        });
        stations.entry(if time == 0 { "" } else { row[0] }).or_default().extend(records);
    }
    stations.into_values().collect()
}

pub fn cook_farm() -> Vec<Vec<Record>> {
    let ports = [1, 2, 3, 4, 5].map(|n| (n * 30, format!("Port{n}VW"), format!("Port{n}C")));
    table("cook-farm/readings.csv", "Date", &ports)
}

pub fn kings_creek() -> Vec<Record> {
    let depths = [5, 20, 40].map(|cm| (cm, format!("vwc_{cm}cm"), format!("soiltemp_{cm}cm")));
    table("kansas-stations/kings_creek_2022_2023_hourly.csv", "datetime", &depths).remove(0)
}

pub fn manhattan() -> Vec<Record> {
    let depths = [5, 10, 20]
        .map(|cm| (cm, format!("SOIL_MOISTURE_{cm}_DAILY"), format!("SOIL_TEMP_{cm}_DAILY")));
    table("kansas-stations/KS_Manhattan_6_SSW.csv", "LST_DATE", &depths).remove(0)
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
