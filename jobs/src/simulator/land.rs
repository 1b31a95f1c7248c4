//! Six fields with smoothly varying nutrients and a lead hot spot, as a lab and a sensor would find them.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::Result;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde_json::json;
use soilflow_geodata::SceneGrid;
use soilflow_records::{Band, LonLat, Time, real};

pub(super) const FIELDS: [&str; 6] =
    ["north-1", "north-2", "north-3", "south-1", "south-2", "south-3"];
const COLUMNS: usize = 3;
/// Each field's crop, with its root depth in mm and its allowed depletion (FAO-56, table 22).
pub(super) const CROPS: [(&str, f64, f64); 6] = [
    ("pepper", 500.0, 0.3),
    ("potato", 400.0, 0.35),
    ("clover", 600.0, 0.5),
    ("cabbage", 500.0, 0.45),
    ("carrot", 500.0, 0.35),
    ("peanut", 500.0, 0.5),
];
/// The north-west corner of the farm, and the sides of a field, in degrees: about 300 m each.
const CORNER: (f64, f64) = (-120.43, 37.37);
const SIDES: (f64, f64) = (0.0034, 0.0027);
const SAMPLES_PER_FIELD: usize = 12;

/// Each analyte's header, mean and spread, and the wavelength in nm at which it darkens this soil.
const ANALYTES: [(&str, f64, f64, f64); 5] = [
    ("K (mg/kg)", 220.0, 60.0, 520.0),
    ("P2O5 (mg/kg)", 70.0, 25.0, 610.0),
    ("Mg (mg/kg)", 160.0, 40.0, 740.0),
    ("pH", 6.9, 0.3, 900.0),
    ("Pb (mg/kg)", 150.0, 120.0, 820.0),
];
/// The middle of the hot spot, in fields east and south of the corner, and its radius in fields.
const HOT_SPOT: (f64, f64, f64) = (1.9, 1.5, 0.45);

/// The place at a share of the way across a field, and down it.
pub(super) fn place_in(field: usize, across: f64, down: f64) -> LonLat {
    let (column, row) = ((field % COLUMNS) as f64, (field / COLUMNS) as f64);
    LonLat {
        lon: real(CORNER.0 + (column + across) * SIDES.0),
        lat: real(CORNER.1 - (row + down) * SIDES.1),
    }
}

/// Where a field's probe is.
pub fn probe_place(field: usize) -> LonLat {
    place_in(field, 0.3, 0.7)
}

pub fn centre_of(field: usize) -> LonLat {
    place_in(field, 0.5, 0.5)
}

/// How many fields east and south of the corner a place is.
pub(super) fn offset(place: LonLat) -> (f64, f64) {
    ((place.lon.0 - CORNER.0) / SIDES.0, (CORNER.1 - place.lat.0) / SIDES.1)
}

/// How far each analyte is from its mean at a place, from −1 to 1.
pub(super) fn levels(place: LonLat) -> [f64; 5] {
    let (east, south) = offset(place);
    let waves = [(0.31, 0.12), (-0.14, 0.42), (0.45, -0.33), (0.22, 0.58)];
    let [k, p2o5, mg, ph] = waves.map(|(a, b)| (TAU * (a * east + b * south + a)).sin());
    let lead =
        2.0 * (-((east - HOT_SPOT.0).hypot(south - HOT_SPOT.1) / HOT_SPOT.2).powi(2)).exp() - 1.0;
    [k, p2o5, mg, ph, lead]
}

/// The boundaries, as GeoJSON. The first field lacks its planting date, to show what that costs.
pub fn fields(planted: Time) -> String {
    let feature = |(field, name)| {
        let corners = [(0.03, 0.03), (0.03, 0.97), (0.97, 0.97), (0.97, 0.03), (0.03, 0.03)];
        let ring = corners
            .map(|(across, down)| place_in(field, across, down))
            .map(|place| [place.lon.0, place.lat.0]);
        let planted = (field > 0).then(|| planted.to_utc().date_naive().to_string());
        let properties = json!({"field_id": name, "crop": CROPS[field].0, "texture": "silt loam", "planted": planted});
        json!({"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}})
    };
    json!({"type": "FeatureCollection", "features": FIELDS.iter().enumerate().map(feature).collect::<Vec<_>>()}).to_string()
}

/// Where the lab's samples were taken.
pub(super) fn sampled_places() -> Vec<LonLat> {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    let mut inside = || random.random_range(0.1..0.9);
    (0..(FIELDS.len() - 1) * SAMPLES_PER_FIELD)
        .map(|number| place_in(number / SAMPLES_PER_FIELD, inside(), inside()))
        .collect()
}

/// Samples from all fields but the last, whose values must then come from the scenes.
pub fn lab_sheet(time: Time) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut sheet = format!(
        "sample_id,date,lon,lat,depth (cm),{}\n",
        ANALYTES.map(|(header, ..)| header).join(",")
    );
    for (number, place) in sampled_places().into_iter().enumerate() {
        sheet += &format!(
            "sim-{number:02},{},{:.6},{:.6},0-20",
            time.to_utc().date_naive(),
            place.lon,
            place.lat
        );
        for ((_, mean, spread, _), level) in ANALYTES.iter().zip(levels(place)) {
            sheet += &format!(
                ",{:.1}",
                (mean + spread * level)
                    * (1.0 + 0.15 * spread / mean * random.sample::<f64, _>(StandardNormal))
            );
        }
        sheet.push('\n');
    }
    sheet
}

/// A scene of the farm in 50 bands, with a crop standing on the first `cropped_fields` fields.
pub fn write_scene(path: &Path, time: Time, cropped_fields: usize) -> Result<()> {
    let wavelengths: Vec<f64> = (0..50).map(|band| 460.0 + 10.0 * f64::from(band)).collect();
    let bands: Vec<_> = wavelengths
        .iter()
        .map(|nm| Band { wavelength_nm: real(*nm), fwhm_nm: Some(real(10.0)) })
        .collect();
    let grid = SceneGrid { origin: place_in(0, -0.2, -0.2), pixel_m: 10.0, width: 104, height: 74 };
    let mut random = ChaCha8Rng::seed_from_u64(time.day().0 as u64);
    let pixel = |place: LonLat, reflectance: &mut [f32]| {
        let ((east, south), levels) = (offset(place), levels(place));
        let is_cropped = south < 1.0 && east < cropped_fields as f64;
        let brightness = random.random_range(0.95..1.05);
        for (value, nm) in reflectance.iter_mut().zip(&wavelengths) {
            let dip = |((.., centre), level): (&(&str, f64, f64, f64), f64)| {
                0.04 * (1.0 + level) * (-((nm - centre) / 30.0).powi(2)).exp()
            };
            let soil = (0.10 + 0.00028 * (nm - 460.0))
                * (1.0 - ANALYTES.iter().zip(levels).map(dip).sum::<f64>());
            let crop = 0.04 + 0.42 / (1.0 + ((715.0 - nm) / 12.0).exp());
            *value = (if is_cropped { crop } else { soil } * brightness
                + random.random_range(-0.002..0.002)) as f32;
        }
    };
    Ok(soilflow_geodata::write_scene(path, grid, &bands, time, pixel)?)
}
