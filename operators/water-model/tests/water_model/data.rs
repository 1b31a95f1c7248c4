//! Reading the real data.

use std::collections::HashMap;
use std::path::PathBuf;

use soilflow_water_model::{Weather, wind_at_2m};

pub struct Row(HashMap<String, String>);

impl Row {
    pub fn text(&self, column: &str) -> &str {
        &self.0[column]
    }

    pub fn get(&self, column: &str) -> Option<f64> {
        self.text(column).parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn number(&self, column: &str) -> f64 {
        self.get(column).unwrap()
    }

    /// Of a column `Year-DOY`.
    pub fn day_of_year(&self) -> i32 {
        self.text("Year-DOY")[5..].parse().unwrap()
    }

    /// Of one of pyfao56's weather files, whose wind was measured at 3 m.
    pub fn weather(&self) -> Weather {
        Weather {
            rain: self.get("Rain"),
            et0: self.get("ETref"),
            wind: Some(wind_at_2m(self.number("Wndsp"), 3.0)),
            rhmin: self.get("RHmin"),
            ..Weather::default()
        }
    }
}

pub fn text(path: &str) -> String {
    let folder = PathBuf::from(std::env::var("SOILFLOW_TEST_DATA").unwrap());
    std::fs::read_to_string(folder.join("water").join(path)).unwrap()
}

fn rows<'a>(mut lines: impl Iterator<Item = Vec<&'a str>>) -> Vec<Row> {
    let header = lines.next().unwrap();
    let cells = |line: Vec<&str>| {
        Row(header.iter().zip(line).map(|(name, cell)| (name.to_string(), cell.into())).collect())
    };
    lines.map(cells).collect()
}

pub fn csv(path: &str) -> Vec<Row> {
    rows(text(path).lines().map(|line| line.split(',').collect()))
}

/// The table in one of pyfao56's files.
pub fn columns(path: &str) -> Vec<Row> {
    let text = text(path);
    let lines = text.lines().skip_while(|line| !line.starts_with("Year-DOY"));
    rows(lines.map(|line| line.split_whitespace().collect()))
}

#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    pub count: usize,
}

impl Mean {
    pub fn add(&mut self, value: impl Into<f64>) {
        (self.sum, self.count) = (self.sum + value.into(), self.count + 1);
    }

    pub fn get(self) -> f64 {
        self.sum / self.count as f64
    }
}
