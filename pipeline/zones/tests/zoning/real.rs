//! Real fields, as their files are. Run with `--nocapture` to see their tables.

use std::path::{Path, PathBuf};

use soilflow_records::{Kind, ZoneRecipe, ZoneSource};
use soilflow_vision::ResNet;
use soilflow_zoning::Against;

use crate::support::Plot;

fn data(name: &str) -> PathBuf {
    let folder = std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is set");
    Path::new(&folder).join("field").join(name)
}

fn plot(boundary: &str) -> Plot {
    Plot::new((*soilflow_geodata::fields(&data(boundary)).unwrap()[0].boundary).clone())
}

/// Checks that three zones fill the field, and gives the first score of the default fusion.
fn score(plot: &Plot, against: Against) -> f64 {
    let (stack, recipe) = (plot.stack(), ZoneRecipe { count: Some(3), ..ZoneRecipe::default() });
    let zoning = stack.zone("field", &recipe).unwrap();
    assert!((plot.share_zoned(&zoning) - 1.0).abs() < 1e-3, "{:?}", zoning.rows()[0].0.note);
    let eca = Vec::from_iter(zoning.rows().iter().map(|(row, _)| row.eca_shallow.unwrap()));
    assert!(eca.len() == 3 && eca.is_sorted(), "{eca:?}");
    let report = stack.evaluate(&recipe, against).unwrap();
    println!("{report}\n{:?}", zoning.rows()[0].0.note);
    report.rows[report.rows.len() - 2].scores[0]
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn georgia_cotton_s_zones_explain_more_of_its_yield_than_plain_k_means() {
    let file = |name: &str| data("georgia-cotton").join(name);
    let mut plot = plot("georgia-cotton/boundary.geojson");
    let eca = "columns = { lon = 'F1', lat = 'F2', eca_shallow = 'F3', eca_deep = 'F4' }";
    plot.add(Kind::Eca, &[&file("soil-ec.csv")], eca);
    let feet = "columns = { elevation = 'grid_code' }\nunits = { elevation = 'ft' }";
    plot.add(Kind::Elevation, &[&file("elevation.csv")], feet);
    assert_eq!(plot.add_scenes(&file("planetscope")), 39);
    let harvest = "columns = { yield = 'Dry_Yield' }";
    let layers = &[plot.layer(Kind::Yield, &file("yield17.csv"), harvest)];
    assert!(score(&plot, Against::Yield { layers, archive: plot.folder.path() }) >= 0.147);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn cook_farm_s_zones_agree_with_its_soil_map_better_than_chance() {
    let file = |name: &str| data("cook-farm").join(name);
    let mut plot = plot("cook-farm/boundary.geojson");
    plot.add(Kind::Eca, &[&file("eca_fall.tif"), &file("eca_spring.tif")], "");
    plot.add(Kind::Elevation, &[&file("dem.tif")], "");
    let path = &file("soil_map_units.geojson");
    assert!(
        score(&plot, Against::Reference { path, column: Some("map_unit"), mapping: None }) > 0.02
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn difm_s_shapefiles_give_zones_that_explain_some_of_its_yield() {
    let file = |name: &str| data("difm-simple1").join(format!("{name}-simple1.shp"));
    let mut plot = plot("difm-simple1/boundary-simple1.shp");
    plot.add(Kind::Eca, &[&file("ec")], "columns = { eca_shallow = 'EC_0_2' }");
    let height = "columns = { elevation = 'Altitude' }\nunits = { elevation = 'm' }";
    plot.add(Kind::Elevation, &[&file("ec")], height);
    plot.add(Kind::SoilMaps, &[&file("ssurgo")], "");
    plot.add(Kind::Yield, &[&file("yield")], "");
    let layers = &[plot.layer(Kind::Yield, &file("yield"), "")];
    assert!(score(&plot, Against::Yield { layers, archive: plot.folder.path() }) > 0.1);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_drone_plot_is_embedded_and_needs_weights_only_where_it_lies() {
    let mut plot = plot("cook-farm/boundary.geojson");
    let bands = "constants = { bands = ['blue', 'green', 'red', 'rededge', 'nir'] }";
    let layers = [plot.layer(Kind::Drone, &data("drone-plot/615.tif"), bands)];
    assert_eq!(plot.features(&layers).unwrap(), None);

    let [west, south, east, north] = layers[0].bounds.map(|degrees| degrees.0);
    (plot.boundary, plot.cell_m) = (geo::Rect::new((west, south), (east, north)).into(), 1.0);
    assert_eq!(plot.features(&layers).unwrap_err().to_string(), "there are no weights");
    let weights = soilflow_images::resnet_weights("timm/resnet18.a1_in1k", Path::new(".")).unwrap();
    plot.resnet = Some(ResNet::from_safetensors(&weights).unwrap().into());
    plot.blobs.push((ZoneSource::Drone, plot.features(&layers).unwrap().unwrap()));
    let (stack, path) = (plot.stack(), plot.folder.path().join("features.tif"));
    stack.write_features(&path).unwrap();
    assert_eq!(gdal::Dataset::open(path).unwrap().raster_count(), 34);
    let rows = stack.zone("plot", &ZoneRecipe::default()).unwrap().rows();
    assert!(rows.len() == 1 && rows[0].0.note.as_ref().unwrap().contains("too small"));
}
