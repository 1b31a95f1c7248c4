//! A folder of layers, and a field to read them for.

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use geo::{LineString, MultiPolygon, Point, Polygon};
use soilflow_geodata::to_lon_lat;
use soilflow_records::{Kind, Lattice, Surface, real};
use soilflow_settings::{Mapping, Settings};
use soilflow_surveys::{
    Bundle, SurveyLayer, ZonedField, companions, grid, inspect, outlines, write_bands,
};
use soilflow_tables::ZoneRow;
use tempfile::TempDir;

/// 120 m by 90 m in Brandenburg.
pub const LATTICE: Lattice = Lattice {
    epsg: 32633,
    west: 420_000.0,
    north: 5_800_002.0,
    cell_m: 3.0,
    columns: 40,
    rows: 30,
};

/// The place some metres east and south of the lattice's corner.
pub fn place(east_m: f64, south_m: f64) -> Point {
    to_lon_lat("EPSG:32633", LATTICE.west + east_m, LATTICE.north - south_m).unwrap().point()
}

pub fn ring(corners: &[(f64, f64)]) -> LineString {
    corners.iter().map(|(east_m, south_m)| place(*east_m, *south_m)).collect()
}

/// A slanted field with two holes and a separate part, moved east by some metres.
pub fn holed_field(east_m: f64) -> MultiPolygon {
    let ring = |corners: &[(f64, f64)]| {
        ring(&corners.iter().map(|(x, y)| (x + east_m, *y)).collect::<Vec<_>>())
    };
    let holes = vec![
        ring(&[(30.5, 30.2), (52.0, 28.0), (49.0, 51.0), (33.0, 47.0)]),
        ring(&[(80.0, 60.0), (81.0, 60.0), (81.0, 61.0)]),
    ];
    MultiPolygon(vec![
        Polygon::new(ring(&[(1.0, 7.0), (110.0, 1.0), (118.0, 80.0), (9.0, 88.0)]), holes),
        Polygon::new(ring(&[(130.0, 10.0), (150.0, 12.0), (141.0, 40.0)]), Vec::new()),
    ])
}

/// Zone 1 in the north-west, zone 2 in the north-east and zone 3 in the south.
pub fn zoned(field_id: &str, zoning_id: &str, east_m: f64) -> ZonedField {
    let boundary = holed_field(east_m);
    let grid = grid(&boundary, 3.0).unwrap();
    let (lattice, mut labels) = (grid.lattice, vec![0; grid.lattice.cells()]);
    for cell in grid.inside {
        let [east, north] = lattice.centre(cell as usize);
        let is_east = east - LATTICE.west - east_m > 42.0;
        labels[cell as usize] =
            if LATTICE.north - north > 39.0 { 3 } else { 1 + u8::from(is_east) };
    }
    let row = |zone: u8| ZoneRow {
        field_id: field_id.into(),
        zone: zone.into(),
        zoning_id: zoning_id.into(),
        area_ha: real(labels.iter().filter(|label| **label == zone).count() as f64 * 9e-4),
        eca_shallow: Some(real(10.5 * f64::from(zone))),
        eca_deep: None,
        elevation: None,
        slope: None,
        ndvi: None,
        sand: None,
        silt: None,
        clay: None,
        relative_yield: None,
        soil_estimates: None,
        nodes: None,
        layers: "eca".into(),
        note: None,
        outline: "".into(),
        name: None,
        locked: false,
    };
    let zones = (1..).map(row).zip(outlines(&lattice, &labels, &boundary).unwrap()).collect();
    let (client, farm) = ("Client".into(), "Farm".into());
    ZonedField { lattice, labels, boundary, zones, rates: Vec::new(), client, farm }
}

pub fn mapping(toml: &str) -> Option<Mapping> {
    let text = format!("[[mappings]]\nfiles = '*'\n{toml}");
    (!toml.is_empty()).then(|| Settings::parse(&text).unwrap().mappings.remove(0))
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, impl ToString>, words: &str) {
    let cause = result.map_err(|error| error.to_string()).unwrap_err();
    assert!(cause.contains(words), "{cause}");
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn archive(&self) -> PathBuf {
        self.path("archive")
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// A raster with a value for each easting and northing, counted from [`LATTICE`]'s corner.
    pub fn raster(
        &self,
        name: &str,
        lattice: &Lattice,
        bands: &[&str],
        value: impl Fn(usize, f64, f64) -> f64,
    ) {
        let plane = |band| -> Vec<f32> {
            let centres = (0..lattice.cells()).map(|cell| lattice.centre(cell));
            centres
                .map(|[east, north]| value(band, east - LATTICE.west, LATTICE.north - north) as f32)
                .collect()
        };
        let planes: Vec<_> = (0..bands.len()).map(plane).collect();
        let bands: Vec<_> =
            bands.iter().zip(&planes).map(|(name, plane)| (name.to_string(), &plane[..])).collect();
        write_bands(&self.path(name), lattice, &bands).unwrap();
    }

    /// Runs one of GDAL's programs here. `words` are split at spaces, and `more` are not.
    #[track_caller]
    pub fn run_with(&self, words: &str, more: &[&str]) -> String {
        let (program, words) = words.split_once(' ').unwrap();
        let output = Command::new(program)
            .args(words.split(' '))
            .args(more)
            .current_dir(&self.0)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !errors.contains("ERROR"), "{errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> String {
        self.run_with(words, &[])
    }

    /// `name` may also be an absolute path.
    pub fn take(&self, kind: Kind, name: &str, toml: &str) -> Result<SurveyLayer, String> {
        let bundle = Bundle { main: self.path(name), files: companions(&self.path(name)) };
        inspect(kind, &bundle, mapping(toml).as_ref(), &self.archive())
    }

    #[track_caller]
    pub fn surfaces(&self, kind: Kind, name: &str, toml: &str) -> Vec<(String, Surface)> {
        self.take(kind, name, toml).unwrap().surfaces(&self.archive(), &LATTICE).unwrap()
    }
}

pub fn values(surface: &Surface) -> Vec<f64> {
    match surface {
        Surface::Points(points) => points.iter().map(|(_, value)| *value).collect(),
        Surface::Raster(_, values) => values.iter().map(|value| f64::from(*value)).collect(),
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let is_close =
            (found - expected).abs() <= tolerance || (found.is_nan() && expected.is_nan());
        assert!(is_close, "value {index} is {found}, not {expected}");
    }
}
