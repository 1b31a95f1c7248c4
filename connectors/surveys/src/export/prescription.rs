//! What to apply where, from the recommended rates.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{RateUnit, ZonedField};
use crate::error::{Result, refuse};
use crate::raster_onto;

/// What one recommendation gives one zone.
#[derive(Clone, Debug)]
pub struct ZoneRate {
    /// The zone, or 0 for the land without one.
    pub zone: i64,
    /// The recommendation's name.
    pub name: String,
    /// What is applied.
    pub product: String,
    /// Of the rate.
    pub unit: String,
    /// The product's rate, or why there is none.
    pub rate: Result<f64, String>,
    /// A raster with the rates of single cells.
    pub cell_rates: Option<PathBuf>,
}

/// What to apply on one field.
pub struct Prescription<'a> {
    pub(super) field: &'a ZonedField,
    pub(super) applications: Vec<Application>,
}

/// The rates of one product on one field.
pub(super) struct Application {
    /// Of its recommendation.
    pub name: Option<String>,
    pub product: Option<String>,
    pub unit: RateUnit,
    /// One for each of the field's zones.
    pub rates: Vec<f64>,
    /// One for each cell of the field's lattice, or none at all. NaN leaves a cell to its zone.
    pub cells: Vec<f32>,
}

impl Application {
    /// What tells it from the field's others.
    pub fn label(&self) -> &str {
        self.name.as_deref().or(self.product.as_deref()).unwrap_or_default()
    }

    /// The rate of a cell of the lattice, which lies in the zone of this index.
    pub fn rate(&self, zone: usize, cell: usize) -> f64 {
        let own = self.cells.get(cell).filter(|rate| rate.is_finite());
        // To six decimals, past which a 32-bit float shows only its rounding.
        own.map_or(self.rates[zone], |rate| (f64::from(*rate) * 1e6).round() / 1e6)
    }
}

impl<'a> Prescription<'a> {
    /// The fields' recommended rates, and sentences on what was left out or set to 0.
    ///
    /// A recommendation that gives no zone of a field a rate is left out there. Where it gives only
    /// some zones one, that is an error, unless `zero_where_missing`.
    pub fn recommended(
        fields: &'a [ZonedField],
        zero_where_missing: bool,
    ) -> Result<(Vec<Prescription<'a>>, Vec<String>)> {
        let (mut prescriptions, mut left_out, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
        for field in fields {
            let (field_id, mut applications) = (&field.first().field_id, Vec::new());
            for name in BTreeSet::from_iter(field.rates.iter().map(|rate| &rate.name)) {
                let own = Vec::from_iter(field.rates.iter().filter(|rate| rate.name == *name));
                if let (Err(reason), false) = (&own[0].rate, own.iter().any(|it| it.rate.is_ok())) {
                    left_out.push(format!("{name:?} is left out on field {field_id:?}: {reason}."));
                    continue;
                }
                let rates = field.zones.iter().map(|(row, _)| {
                    let rate = own.iter().find(|rate| rate.zone == row.zone).map(|it| &it.rate);
                    let reason = match rate {
                        Some(Ok(rate)) => return *rate,
                        Some(Err(reason)) => reason,
                        None => "the table rates has no row for it",
                    };
                    let zone = row.zone;
                    gaps.push(format!(
                        "zone {zone} of field {field_id:?} has no rate of {name:?}: {reason}"
                    ));
                    0.0
                });
                let cells = own.iter().find_map(|rate| rate.cell_rates.as_deref());
                applications.push(Application {
                    name: Some(name.clone()),
                    product: Some(own[0].product.clone()),
                    unit: RateUnit::parse(&own[0].unit)
                        .map_err(|cause| format!("{name:?}: {cause}"))?,
                    rates: rates.collect(),
                    cells: cells
                        .map_or(Ok(Vec::new()), |path| raster_onto(path, &field.lattice))?,
                });
            }
            prescriptions
                .extend((!applications.is_empty()).then_some(Prescription { field, applications }));
        }
        if !gaps.is_empty() && !zero_where_missing {
            refuse!(
                "{}. Add what is missing, or give those zones a rate in the rate sheet, or ask for 0 \
                 there with --zero-where-missing",
                gaps.join("; ")
            );
        }
        if prescriptions.is_empty() {
            refuse!("no zone has a rate. {}", left_out.join(" "));
        }
        left_out.extend(gaps.iter().map(|gap| format!("Nothing is applied where {gap}.")));
        Ok((prescriptions, left_out))
    }
}
