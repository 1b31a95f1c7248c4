//! A field of 180 m whose eastern half conducts more and is greener.

use std::fmt::Write;
use std::path::PathBuf;

use geo::{BoundingRect, MultiPolygon, Polygon, Rect};
use soilflow_geodata::{SceneGrid, write_scene};
use soilflow_records::{Band, Kind, LonLat, ZoneRecipe, ZoneSource, real};
use soilflow_zoning::{Against, GridSpec, Stack, Zoning};

use crate::support::Plot;

const WEST: f64 = 9.0;
const SOUTH: f64 = 52.0;
/// The field's sides in degrees.
const SIDES: [f64; 2] = [0.002_62, 0.001_62];

fn place(east: f64, north: f64) -> (f64, f64) {
    (WEST + east * SIDES[0], SOUTH + north * SIDES[1])
}

fn plot() -> Plot {
    let ring = |from, to| Rect::new(place(from, from), place(to, to)).to_polygon().into_inner().0;
    Plot::new(MultiPolygon(vec![Polygon::new(ring(0.0, 1.0), vec![ring(0.2, 0.3)])]))
}

/// A table with one value west of the middle and another east of it, up to a share of the length.
fn table(plot: &Plot, header: &str, values: [&str; 2], length: f64) -> PathBuf {
    let mut text = format!("lon,lat,{header}\n");
    for at in 0..(900.0 * length) as u32 {
        let [east, north] = [at % 30, at / 30].map(|step| (f64::from(step) + 0.5) / 30.0);
        let (lon, lat) = place(east, north);
        writeln!(text, "{lon},{lat},{}", values[usize::from(east > 0.5)]).unwrap();
    }
    let path = plot.folder.path().join(format!("{}.csv", header.len()));
    std::fs::write(&path, text).unwrap();
    path
}

fn add_eca(plot: &mut Plot, length: f64) {
    let path = table(plot, "eca_shallow (mS/m)", ["10", "30"], length);
    plot.add(Kind::Eca, &[&path], "");
}

fn add_scenes(plot: &mut Plot) {
    let inbox = plot.folder.path().join("scenes");
    std::fs::create_dir(&inbox).unwrap();
    let (lon, lat) = place(-0.1, 1.1);
    let origin = LonLat { lon: real(lon), lat: real(lat) };
    let grid = SceneGrid { origin, pixel_m: 3.0, width: 75, height: 75 };
    let bands =
        [490.0, 560.0, 665.0, 842.0].map(|nm| Band { wavelength_nm: real(nm), fwhm_nm: None });
    for (day, nir) in [(1, 0.2), (2, 0.3), (3, 0.4), (4, f32::NAN)] {
        let time = format!("2024-05-0{day}T10:00:00Z").parse().unwrap();
        write_scene(&inbox.join(format!("{day}.tif")), grid, &bands, time, |at, spectrum| {
            let is_east = at.lon.0 > place(0.5, 0.0).0;
            let nir = if at.lat.0 < SOUTH { 0.3 } else { nir };
            spectrum.copy_from_slice(&[0.05, 0.08, 0.1, nir + if is_east { 0.1 } else { 0.0 }]);
        })
        .unwrap();
    }
    assert_eq!(plot.add_scenes(&inbox), 3);
}

#[test]
fn rows_cells_and_outlines_describe_the_same_zones_in_any_order_of_input() {
    let mut plot = plot();
    add_eca(&mut plot, 1.0);
    add_scenes(&mut plot);
    let bytes = plot.stack().zone("north", &ZoneRecipe::default()).unwrap().to_bytes();
    plot.blobs.reverse();
    assert!(bytes == plot.stack().zone("north", &ZoneRecipe::default()).unwrap().to_bytes());

    let zoning = Zoning::from_bytes(&bytes).unwrap();
    assert!((plot.share_zoned(&zoning) - 1.0).abs() < 1e-3);
    let (rows, cells) = (zoning.rows(), zoning.cells("v1").unwrap());
    assert_eq!(rows.len(), 2);
    for ((row, _), (eca, ndvi)) in rows.iter().zip([(10.0, 0.5), (30.0, 0.6)]) {
        assert!((row.eca_shallow.unwrap().0 - eca).abs() < 0.5, "{row:?}");
        assert!((row.ndvi.unwrap().0 - ndvi).abs() < 0.005, "{row:?}");
        assert_eq!((row.layers.as_str(), row.clay, &row.note), ("eca, scenes", None, &None));
        let area_ha = cells.iter().filter(|cell| cell.zone == row.zone).count() as f64 * 9e-4;
        assert!((area_ha / row.area_ha.0 - 1.0).abs() < 0.03);
    }
}

#[test]
fn ground_without_a_zone_is_in_no_outline_and_no_row() {
    let mut plot = plot();
    add_eca(&mut plot, 0.5);
    let zoning = plot.stack().zone("north", &ZoneRecipe::default()).unwrap();
    assert!((plot.share_zoned(&zoning) - 0.62).abs() < 0.03);
    assert!(zoning.cells("v1").unwrap().iter().all(|cell| cell.lat.0 < place(0.0, 0.66).1));
    let (rest, outline) = zoning.for_export(&[]).unwrap().zones.pop().unwrap();
    assert!(rest.zone == 0 && outline.bounding_rect().unwrap().min().y > place(0.0, 0.55).1);
    assert!(zoning.rows()[0].0.note.as_ref().unwrap().contains("has no zone"));
}

#[test]
fn features_are_written_by_name_and_a_map_is_averaged_by_zone() {
    let mut plot = plot();
    add_eca(&mut plot, 1.0);
    let (stack, path) = (plot.stack(), plot.folder.path().join("features.tif"));
    stack.write_features(&path).unwrap();
    let dataset = gdal::Dataset::open(&path).unwrap();
    assert_eq!(
        gdal::Metadata::description(&dataset.rasterband(1).unwrap()).unwrap(),
        "eca_shallow"
    );
    let zoning = stack.zone("north", &ZoneRecipe::default()).unwrap();
    let means = zoning.means(&[path]).unwrap();
    assert_eq!(means.len(), 2);
    for ((zone, means), (row, _)) in means.iter().zip(zoning.rows()) {
        assert!(*zone == row.zone && (means[0] - row.eca_shallow.unwrap().0).abs() < 0.01);
    }
}

#[test]
fn a_report_scores_each_source_and_fusion_and_never_judges_yield_by_itself() {
    let mut plot = plot();
    add_eca(&mut plot, 1.0);
    add_scenes(&mut plot);
    let harvest = table(&plot, "yield", ["6", "9"], 1.0);
    plot.add(Kind::Yield, &[&harvest], "");
    let (stack, path) = (plot.stack(), table(&plot, "expert", ["dry", "wet"], 1.0));
    let recipe =
        ZoneRecipe { weights: [(ZoneSource::Yield, real(1.0))].into(), ..Default::default() };
    let reference = Against::Reference { path: &path, column: Some("expert"), mapping: None };
    let layers = &[plot.layer(Kind::Yield, &harvest, "")];
    for (against, rows) in
        [(reference, 5), (Against::Yield { layers, archive: plot.folder.path() }, 4)]
    {
        let report = stack.evaluate(&recipe, against).unwrap();
        assert_eq!(report.rows.len(), rows);
        assert!(report.rows.iter().all(|row| row.scores.iter().all(|it| *it > 0.85)), "{report}");
        assert_eq!(report.to_string().contains("yield"), rows == 5);
    }
    let path = table(&plot, "expert", ["dry", "dry"], 1.0);
    let one = Against::Reference { path: &path, column: Some("expert"), mapping: None };
    assert!(stack.evaluate(&recipe, one).unwrap_err().to_string().contains("one class"));
}

#[test]
fn a_layer_elsewhere_has_no_features_and_those_of_another_grid_are_refused() {
    let mut plot = plot();
    add_eca(&mut plot, 1.0);
    let coarse = GridSpec { cell_m: real(5.0), ..plot.ground() };
    let error = Stack::new(&coarse, plot.blobs.iter().cloned().map(Ok)).err().unwrap();
    assert!(error.to_string().contains("another boundary or cell size"));
    let layer = plot.layer(Kind::Eca, &table(&plot, "eca_deep (mS/m)", ["10", "30"], 1.0), "");
    plot.boundary = Rect::new(place(3.0, 0.0), place(4.0, 1.0)).to_polygon().into();
    assert_eq!(plot.features(&[layer]).unwrap(), None);
}
