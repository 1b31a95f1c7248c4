//! A strip of square fields whose potassium shows in their spectra.

use std::path::Path;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use soilflow_geodata::{SceneGrid, write_scene};
use soilflow_records::{Band, LonLat, real};

pub const FIELDS: usize = 40;
const WEST: f64 = 15.0;
const NORTH: f64 = 52.0;
/// The side of a field in degrees: 69 m by 111 m.
const SIDE: f64 = 0.001;

/// Each field's true potassium, in mg/kg.
pub fn potassium(field: usize) -> f64 {
    100.0 + (field * 17 % FIELDS) as f64 * 5.0
}

pub fn centre(field: usize) -> (f64, f64) {
    (WEST + (field as f64 + 0.5) * SIDE, NORTH - 0.5 * SIDE)
}

/// The first `count` fields, named `f00` and so on.
pub fn fields(count: usize) -> String {
    let feature = |field| {
        let (lon, lat) = centre(field);
        let ring = [(-1., -1.), (1., -1.), (1., 1.), (-1., 1.), (-1., -1.)]
            .map(|(x, y)| [lon + 0.4 * SIDE * x, lat + 0.4 * SIDE * y]);
        let geometry = json!({"type": "Polygon", "coordinates": [ring]});
        json!({"type": "Feature", "properties": {"field_id": format!("f{field:02}")}, "geometry": geometry})
    };
    json!({"type": "FeatureCollection", "features": (0..count).map(feature).collect::<Vec<_>>()})
        .to_string()
}

/// A lab sheet with a sample from the middle of each of the first `count` fields.
pub fn sheet(count: usize, value: impl Fn(usize) -> f64) -> String {
    let row = |field| {
        format!("s{field},2026-03-10,{},{},{}\n", centre(field).0, centre(field).1, value(field))
    };
    format!(
        "Sample_ID,Date,Longitude,Latitude,K (mg/kg)\n{}",
        (0..count).map(row).collect::<String>()
    )
}

pub fn wavelengths() -> Vec<f64> {
    (0..24).map(|band| 460.0 + 20.0 * f64::from(band)).collect()
}

/// Bare soil with so much potassium.
pub fn reflectance(potassium: f64, nm: f64) -> f64 {
    (0.12 + 0.0002 * (nm - 460.0))
        * (1.0 - 0.0005 * potassium * (-((nm - 560.0) / 50.0).powi(2)).exp())
}

/// Writes a scene of all fields. The last has a crop on it.
pub fn scene(path: &Path, time: &str, wavelengths: &[f64]) {
    let bands: Vec<_> =
        wavelengths.iter().map(|nm| Band { wavelength_nm: real(*nm), fwhm_nm: None }).collect();
    let origin = LonLat { lon: real(WEST), lat: real(NORTH) };
    let grid = SceneGrid { origin, pixel_m: 10.0, width: 7 * FIELDS, height: 12 };
    let mut random = ChaCha8Rng::seed_from_u64(time.bytes().map(u64::from).sum());
    write_scene(path, grid, &bands, time.parse().unwrap(), |place, values| {
        let field = ((place.lon.0 - WEST) / SIDE) as usize;
        for (value, nm) in values.iter_mut().zip(wavelengths) {
            let crop = if *nm < 720.0 { 0.04 } else { 0.45 };
            let clean = if field + 1 >= FIELDS { crop } else { reflectance(potassium(field), *nm) };
            *value = (clean + random.random_range(-0.002..0.002)) as f32;
        }
    })
    .unwrap();
}
