//! Nine fields with a lead hot spot, as samples and a scene show it.

use std::path::Path;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use soilflow_geodata::{SceneGrid, to_lon_lat, write_scene};
use soilflow_records::{Band, LonLat, real};

use super::{Farm, data};

pub const RULE: &str = "[[alerts]]\nname = 'lead'\nproperty = 'Lead'\nabove = 120\n";
/// The farm's north-west corner in UTM zone 33, and the side of each of its 3 × 3 fields.
const CORNER: (f64, f64) = (500_000.0, 5_760_000.0);
const SIDE_M: f64 = 400.0;
/// In metres east and south of the corner: near the edge of the field `b2`.
pub const HOT_SPOT: (f64, f64) = (700.0, 600.0);

pub fn place((east, south): (f64, f64)) -> LonLat {
    to_lon_lat("EPSG:32633", CORNER.0 + east, CORNER.1 - south).unwrap()
}

/// A rectangle from two corners, with some attributes.
pub fn rectangle(
    (x0, y0): (f64, f64),
    (x1, y1): (f64, f64),
    properties: Value,
    to_degrees: impl Fn((f64, f64)) -> LonLat,
) -> Value {
    let ring = [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]
        .map(to_degrees)
        .map(|at| [at.lon.0, at.lat.0]);
    json!({"type": "Feature", "properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}})
}

pub fn collection(features: impl IntoIterator<Item = Value>) -> String {
    json!({"type": "FeatureCollection", "features": Vec::from_iter(features)}).to_string()
}

pub fn farm(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    let field = |index: usize| {
        let (x, y) = ((index % 3) as f64 * SIDE_M, (index / 3) as f64 * SIDE_M);
        let name = format!("{}{}", ["a", "b", "c"][index / 3], index % 3 + 1);
        rectangle(
            (x + 5.0, y + 5.0),
            (x + SIDE_M - 5.0, y + SIDE_M - 5.0),
            json!({"field_id": name}),
            place,
        )
    };
    farm.write("fields.geojson", collection((0..9).map(field)));
    farm
}

/// 40 mg/kg or so, and up to 300 at the hot spot, which reaches over the edge of its field.
pub fn lead((east, south): (f64, f64)) -> f64 {
    let from_spot = (east - HOT_SPOT.0).hypot(south - HOT_SPOT.1);
    40.0 + 15.0 * (east / 300.0).sin() * (south / 350.0).cos()
        + 260.0 * (-(from_spot / 150.0).powi(2)).exp()
}

/// As `lead`, but up to a fifth more or less in patches of some 60 m, which kriging cannot know.
pub fn patchy_lead(at: (f64, f64)) -> f64 {
    let (column, row) = ((at.0 / 15.0).floor(), (at.1 / 15.0).floor());
    lead(at) * (1.0 + 0.2 * (column * 0.9).sin() * (row * 0.7).sin())
}

/// Eighty places over the farm, with none in the part of the hot spot that lies in `b3`.
pub fn sampled() -> Vec<(f64, f64)> {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let places = std::iter::repeat_with(|| {
        (random.random_range(20.0..1180.0), random.random_range(20.0..1180.0))
    });
    let around_spot =
        [(700.0, 600.0), (640.0, 560.0), (760.0, 640.0), (690.0, 700.0), (740.0, 510.0)];
    around_spot
        .into_iter()
        .chain(places.filter(|at| at.0 < 795.0 || lead(*at) < 90.0))
        .take(80)
        .collect()
}

pub fn sheet(values: impl IntoIterator<Item = f64>) -> String {
    let row = |(index, (at, value)): (usize, (_, f64))| {
        format!("s{index},2026-03-10,{},{},{value:.1}\n", place(at).lon, place(at).lat)
    };
    format!(
        "sample_id,date,lon,lat,Pb (mg/kg)\n{}",
        sampled().into_iter().zip(values).enumerate().map(row).collect::<String>()
    )
}

/// A scene in which lead deepens two absorption features, and a crop covers the field `c1`.
pub fn send_scene(farm: &Farm, wavelengths: &[f64]) {
    let bands: Vec<_> =
        wavelengths.iter().map(|nm| Band { wavelength_nm: real(*nm), fwhm_nm: None }).collect();
    let grid = SceneGrid { origin: place((0.0, 0.0)), pixel_m: 15.0, width: 80, height: 80 };
    let (mut random, mut pixel) = (ChaCha8Rng::seed_from_u64(4), 0);
    let path = farm.outside("scene.tif");
    write_scene(
        Path::new(&path),
        grid,
        &bands,
        "2026-03-12T10:00:00Z".parse().unwrap(),
        |_, values| {
            let at = ((pixel % 80) as f64 * 15.0 + 7.5, (pixel / 80) as f64 * 15.0 + 7.5);
            pixel += 1;
            let brightness = 1.0 + 0.1 * (at.0 / 170.0 + at.1 / 90.0).sin();
            for (value, nm) in values.iter_mut().zip(wavelengths) {
                let dips: f64 = [560.0, 1240.0]
                    .iter()
                    .map(|centre| (-((nm - centre) / 25.0).powi(2)).exp())
                    .sum();
                let soil = (0.1 + 0.25 * (1.0 - ((400.0 - nm) / 700.0).exp()))
                    * brightness
                    * (1.0 - 0.0004 * patchy_lead(at) * dips);
                let crop = if *nm < 720.0 { 0.04 } else { 0.45 };
                *value = (if at.0 < SIDE_M && at.1 > 2.0 * SIDE_M { crop } else { soil }
                    + random.random_range(-0.001..0.001)) as f32;
            }
        },
    )
    .unwrap();
    farm.ok(&["send", "scenes", &path]);
}

pub fn zy1_wavelengths() -> Vec<f64> {
    let rows = std::fs::read_to_string(data("spectra/band-tables/zy1_ahsi_166.csv")).unwrap();
    let centre = |line: &str| {
        line.split(',').filter_map(|cell| cell.parse().ok()).find(|nm: &f64| *nm > 300.0)
    };
    rows.lines().skip(1).filter_map(centre).collect()
}

pub fn open_alerts(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT subject, basis FROM alerts WHERE resolved_at IS NULL ORDER BY 1")
}
