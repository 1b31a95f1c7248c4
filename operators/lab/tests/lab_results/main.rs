//! Lab results, from claims to a field's figures.

#![allow(clippy::unwrap_used)]

mod episodes;
mod identity;
mod limits;
mod values;
mod zones;

use geo::{MultiPolygon, Rect};
use soilflow_records::{Censored, Day, LonLat, Place, Sample, real};

/// At the equator.
const DEGREE_M: f64 = 111_195.0;

/// So many metres from the south-west corner of [`field`].
fn at(east: f64, north: f64) -> Place {
    Place::Point(LonLat { lon: real(east / DEGREE_M), lat: real(north / DEGREE_M) })
}

fn composite() -> Place {
    Place::Field("north".into())
}

/// 600 m square.
fn field() -> MultiPolygon {
    Rect::new((0.0, 0.0), (600.0 / DEGREE_M, 600.0 / DEGREE_M)).into()
}

/// A result, from its cell on the sheet. A negative day stands for none.
fn result(property: &str, day: i32, place: Place, cell: impl ToString) -> Sample {
    let cell = cell.to_string();
    let signs = [('<', Censored::Below), ('>', Censored::Above)];
    Sample {
        sample_id: "1".into(),
        time: (day >= 0).then(|| Day(day).start()),
        depth: None,
        property: property.into(),
        place,
        value: cell.trim_start_matches(['<', '>']).parse().ok().map(real),
        unit: "mg/kg".into(),
        censored: signs.into_iter().find(|(sign, _)| cell.starts_with(*sign)).map(|(_, side)| side),
        method: None,
        revision: None,
    }
}

/// `side` × `side` samples of one value, spread evenly over the field.
fn grid(property: &str, day: i32, side: u32, value: f64) -> Vec<Sample> {
    let metres = |step: u32| (f64::from(step) + 0.5) * 600.0 / f64::from(side);
    let sample =
        |index| result(property, day, at(metres(index / side), metres(index % side)), value);
    (0..side * side).map(sample).collect()
}
