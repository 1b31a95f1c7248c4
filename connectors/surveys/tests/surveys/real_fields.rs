//! Real surveys as they are, against the facts that their sources give.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use geo::Area;
use soilflow_geodata::{Access, fields};
use soilflow_records::{Grid, Kind, Surface, Time};
use soilflow_surveys::{Reference, SurveyLayer, grid, reference};

use crate::support::*;

fn data(path: &str) -> PathBuf {
    Path::new(&std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is set"))
        .join("field")
        .join(path)
}

fn field(path: &str) -> Grid {
    grid(&fields(&data(path)).unwrap()[0].boundary, 3.0).unwrap()
}

fn take(folder: &Folder, kind: Kind, path: &str, toml: &str) -> Result<SurveyLayer, String> {
    folder
        .take(kind, data(path).to_str().unwrap(), toml)
        .inspect(|layer| println!("{path}: {}", layer.content))
}

/// How many values a layer's first surface has around a field, and their least and greatest.
fn summary(kind: Kind, path: &str, toml: &str, grid: &Grid) -> [f64; 3] {
    let folder = Folder::new();
    let found = take(&folder, kind, path, toml)
        .unwrap()
        .surfaces(&folder.archive(), &grid.lattice.refined(1, 10))
        .unwrap();
    let mut values = values(&found[0].1);
    values.retain(|value| value.is_finite());
    values.sort_by(f64::total_cmp);
    let count =
        values.len() as f64 * if matches!(found[0].1, Surface::Raster(..)) { 9e-4 } else { 1.0 };
    [count, values[0], values[values.len() - 1]]
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn georgia_goes_in_with_columns_and_one_unit() {
    let (grid, folder) = (field("georgia-cotton/boundary.geojson"), Folder::new());
    assert_close(&[grid.inside.len() as f64 * 9e-4], &[40.3], 0.1);
    let (eca, heights) = ("georgia-cotton/soil-ec.csv", "georgia-cotton/elevation.csv");
    let advice = "eca_shallow = \"ITS HEADER\", lat = \"ITS HEADER\", lon = \"ITS HEADER\" }";
    assert_refused(take(&folder, Kind::Eca, eca, ""), advice);
    let columns = "columns = { lon = 'F1', lat = 'F2', eca_shallow = 'F3', eca_deep = 'F4' }";
    assert_close(&summary(Kind::Eca, eca, columns, &grid), &[8389.0, 0.2, 11.6], 1e-9);
    let columns = "columns = { elevation = 'grid_code' }";
    assert_refused(take(&folder, Kind::Elevation, heights, columns), "may be in m or ft");
    let in_feet = format!("{columns}\nunits = {{ elevation = 'ft' }}");
    assert_close(
        &summary(Kind::Elevation, heights, &in_feet, &grid),
        &[55_442.0, 147.0 * 0.3048, 176.0 * 0.3048],
        1e-9,
    );
    assert_close(
        &summary(Kind::Yield, "georgia-cotton/yield17.csv", "", &grid)[..2],
        &[31_724.0, 0.0],
        0.0,
    );
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn georgias_scenes_are_masked_as_their_field_means_are() {
    let (grid, folder, inbox) = (
        field("georgia-cotton/boundary.geojson"),
        Folder::new(),
        data("georgia-cotton/planetscope"),
    );
    let area = soilflow_geodata::Area::Field(
        (*fields(&data("georgia-cotton/boundary.geojson")).unwrap()[0].boundary).clone(),
    );
    let access = Access { settings: &Default::default(), farm: &inbox, archive: &folder.archive() };
    let bundles = soilflow_geodata::bundles(&soilflow_geodata::companions(&inbox));
    assert_eq!(bundles.len(), 45);
    for bundle in bundles {
        let scene = soilflow_geodata::inspect(&bundle, &inbox, None, &access, Time::now())
            .unwrap()
            .remove(0)
            .unwrap();
        let planes =
            soilflow_geodata::read_onto(&scene, &[3, 2], &grid.lattice, &access).unwrap().unwrap();
        let nir =
            grid.inside.iter().map(|cell| planes[0][*cell as usize]).filter(|nir| nir.is_finite());
        let patch = soilflow_geodata::read(&scene, &area, &access).unwrap().unwrap().patch;
        let usable = (0..patch.usable.len()).filter(|pixel| patch.usable[*pixel]);
        assert!(
            nir.eq(usable.map(|pixel| patch.spectrum(pixel).nth(3).unwrap())),
            "{}",
            scene.scene_id
        );
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn cook_farm_goes_in_with_no_settings() {
    let (grid, folder) = (field("cook-farm/boundary.geojson"), Folder::new());
    for (kind, name) in
        [(Kind::Elevation, "dem"), (Kind::Eca, "eca_fall"), (Kind::Eca, "eca_spring")]
    {
        let path = format!("cook-farm/{name}.tif");
        let report = folder.run_with("gdalinfo -mm", &[data(&path).to_str().unwrap()]);
        let range = report.split("Min/Max=").nth(1).unwrap().lines().next().unwrap();
        let range: Vec<f64> = range.split(',').map(|end| end.parse().unwrap()).collect();
        let [area_ha, least, most] = summary(kind, &path, "", &grid);
        assert_close(&[area_ha], &[38.65], 0.2);
        assert_close(&[least, most], &range, (range[1] - range[0]) / 20.0);
    }
    let layer = take(&folder, Kind::SoilMaps, "cook-farm/soil_map_units.geojson", "").unwrap();
    let units = layer.soil_units(&folder.archive(), &grid.lattice, &BTreeMap::new()).unwrap();
    assert_eq!(
        (units.len(), BTreeSet::from_iter(units.iter().map(|unit| &unit.class)).len()),
        (16, 5)
    );
    assert_close(&[units.iter().map(|unit| unit.area.unsigned_area() / 1e4).sum()], &[38.65], 0.01);
    assert!(units.iter().all(|unit| unit.texture == Some([21.0, 65.0, 14.0])));
    let profiles = reference(
        &data("cook-farm/profiles.csv"),
        Some("TAXSUSDA"),
        mapping("crs = 'EPSG:26911'").as_ref(),
        32611,
    );
    assert!(matches!(profiles.unwrap(), Reference::Points(points) if points.len() == 1050));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn native_shapefiles_go_in_with_no_settings() {
    let (grid, folder, eca) =
        (field("difm-simple1/boundary-simple1.shp"), Folder::new(), "difm-simple1/ec-simple1.shp");
    assert_close(&summary(Kind::Eca, eca, "", &grid), &[4810.0, 15.0, 78.0], 0.9);
    assert_eq!(summary(Kind::Elevation, eca, "", &grid)[0], 4810.0);
    assert_eq!(summary(Kind::Yield, "difm-simple1/yield-simple1.shp", "", &grid)[0], 3365.0);
    let layer = take(&folder, Kind::SoilMaps, "difm-simple1/ssurgo-simple1.shp", "").unwrap();
    assert!(layer.content.contains("sand and silt look swapped"), "{}", layer.content);
    let units = layer.soil_units(&folder.archive(), &grid.lattice, &BTreeMap::new()).unwrap();
    assert_eq!((units.len(), &*units[0].class), (11, "3A"));
    assert_close(&units[0].texture.unwrap(), &[58.646, 11.964, 29.390], 1e-3);
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_drone_plot_goes_in_with_its_bands_named() {
    let (folder, path) = (Folder::new(), "drone-plot/615.tif");
    assert_refused(take(&folder, Kind::Drone, path, ""), "constants = { bands = ");
    let layer = take(
        &folder,
        Kind::Drone,
        path,
        "constants = { bands = ['blue', 'green', 'red', 'rededge', 'nir'] }",
    )
    .unwrap();
    let mut patches = layer
        .patches(&folder.archive(), &soilflow_records::Lattice { epsg: 32615, ..LATTICE })
        .unwrap();
    let planes = patches.read([720_199.2, 4_302_927.6], 3.0, 224).unwrap().unwrap();
    let means: Vec<f64> = planes
        .chunks(224 * 224)
        .map(|plane| plane.iter().map(|value| f64::from(*value)).sum::<f64>() / 50_176.0)
        .collect();
    assert_close(&means, &[0.057, 0.083, 0.050, 0.123], 0.005);
}
