//! What goes into a source's features, and what comes out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use soilflow_records::{Surface, ZoneSource};

use crate::statistics::mean;

/// One quantity of one survey.
#[derive(Clone, Debug)]
pub struct Survey {
    /// Its values. A raster lies on the lattice that the function taking it names.
    pub surface: Surface,
    /// The side of a raster's pixels before it was resampled.
    pub pixel_m: Option<f64>,
}

/// One feature of a field's cells.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// Such as `eca_deep` or `slope_sd`.
    pub name: String,
    /// One for each cell inside the field. NaN is no data.
    pub values: Vec<f32>,
}

/// All that one source says of a field's cells.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Features {
    /// Each has a value in some cell.
    pub columns: Vec<Column>,
    /// The side of the pixels that they came from, within which even noise is alike.
    pub grain_m: f64,
    /// What a user should know of them.
    pub notes: Vec<String>,
}

/// A field's features.
pub type Sources = BTreeMap<ZoneSource, Features>;

impl Features {
    /// Adds a column, unless it has no value.
    pub fn push(&mut self, name: impl Into<String>, values: Vec<f32>) {
        if values.iter().any(|value| value.is_finite()) {
            self.columns.push(Column { name: name.into(), values });
        }
    }
}

/// The values of the column with this name.
pub fn column<'a>(sources: &'a Sources, name: &str) -> Option<&'a [f32]> {
    let mut columns = sources.values().flat_map(|features| &features.columns);
    columns.find(|column| column.name == name).map(|column| column.values.as_slice())
}

/// For each zone from 1: the mean of its values, and the share of its cells that have one.
pub fn zone_means(labels: &[u8], values: &[f32]) -> Vec<(f64, f64)> {
    let of_zone = |zone| {
        let own = labels.iter().zip(values).filter(|(label, _)| **label == zone);
        let own: Vec<f32> = own.map(|(_, value)| *value).collect();
        (mean(own.iter().copied()), mean(own.iter().map(|value| u8::from(value.is_finite()))))
    };
    (1..=labels.iter().copied().max().unwrap_or(0)).map(of_zone).collect()
}
