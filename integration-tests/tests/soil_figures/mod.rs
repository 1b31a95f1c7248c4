//! Field values, campaigns and areas over a limit.

mod farms;
mod rates;
mod sheets;
mod values;

use crate::support::hot_spot::place;

/// A sample's `lon,lat`, so many metres east and south of the corner of the nine fields.
fn at(east: f64, south: f64) -> String {
    let place = place((east, south));
    format!("{},{}", place.lon, place.lat)
}
