//! A soil sample of known composition, and what a node measured in it.

use std::array::from_fn;

use soilflow_records::{NODE_PROPERTIES, real, unit_of};

use crate::linear::median;

/// The most of each property that soil can hold: all of its volume, or all of its mass.
pub(crate) const CEILINGS: [f64; 6] = [1.0, 1e6, 1e6, 1e6, 1e6, 1e6];

/// Where the water absorption band, 1450 nm, is among the voltages.
pub(crate) const WATER_BAND: usize = 4;

/// One row of a training or test table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend {
    /// Moisture in m³/m³, then N, P, K, C and Al in mg/kg.
    pub labels: [f64; 6],
    /// Relative permittivity.
    pub permittivity: f64,
    /// Photodiode voltages at [`soilflow_records::VNIR_WAVELENGTHS_NM`].
    pub volts: [f64; 7],
}

impl Blend {
    /// Why this row cannot be a measurement of soil, if it cannot.
    pub(crate) fn fault(&self) -> Option<String> {
        for ((label, ceiling), property) in self.labels.iter().zip(CEILINGS).zip(NODE_PROPERTIES) {
            if !(0.0..=ceiling).contains(label) {
                let unit = unit_of(property);
                return Some(format!("{property} is {label} {unit}, not from 0 to {ceiling}"));
            }
        }
        if !(1.0..=100.0).contains(&self.permittivity) {
            return Some(format!("permittivity is {}, not from 1 to 100", self.permittivity));
        }
        let volts = self.volts.iter().find(|volts| !(-50.0..=50.0).contains(*volts))?;
        Some(format!("a VNIR value is {volts}, which is no photodiode's output in volts"))
    }
}

/// The rows by rising moisture, in an order that does not depend on the table's.
pub(crate) fn sorted(rows: &[Blend]) -> Vec<Blend> {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| (row.labels.map(real), real(row.permittivity), row.volts.map(real)));
    rows
}

/// Splits sorted rows into the repeated measurements of each composition.
pub(crate) fn replicates(sorted: &[Blend]) -> impl Iterator<Item = &[Blend]> {
    sorted.chunk_by(|a, b| a.labels == b.labels)
}

/// The median of each property. In a one-factor-at-a-time design this is the reference blend.
pub(crate) fn median_labels(rows: &[Blend]) -> [f64; 6] {
    from_fn(|property| median(rows.iter().map(|row| row.labels[property])))
}
