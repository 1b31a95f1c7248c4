//! Bundles, zips, the archive, and files that must not be followed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use soilflow_records::Kind;
use soilflow_surveys::{SurveyLayer, bundles, companions};
use zip::write::SimpleFileOptions;

use crate::support::*;

fn with_shapefile() -> Folder {
    let (folder, point) = (Folder::new(), place(10.0, 20.0));
    folder.put(
        "a.csv",
        format!("x,y,eca\n{}", format!("{},{},20\n", point.x(), point.y()).repeat(9)),
    );
    folder
        .run("ogr2ogr a.shp a.csv -oo X_POSSIBLE_NAMES=x -oo Y_POSSIBLE_NAMES=y -a_srs EPSG:4326");
    folder
}

/// Zips the parts of `a.shp` under each of some names.
fn zip(folder: &Folder, stems: &[&str]) {
    let mut zip = zip::ZipWriter::new(File::create(folder.path("a.zip")).unwrap());
    for (stem, ending) in
        stems.iter().flat_map(|stem| ["shp", "shx", "dbf", "prj"].map(|ending| (stem, ending)))
    {
        zip.start_file(format!("{stem}.{}", ending.to_uppercase()), SimpleFileOptions::default())
            .unwrap();
        zip.write_all(&fs::read(folder.path(&format!("a.{ending}"))).unwrap()).unwrap();
    }
    zip.finish().unwrap();
}

#[test]
fn every_file_is_in_a_bundle() {
    let expected: [&[&str]; 6] = [
        &["a.DBF", "a.prj", "a.shp", "a.shp.xml", "a.shx"],
        &["b.csv"],
        &["b.tfw", "b.tif", "b.tif.aux.xml", "b.tif.ovr"],
        &["c.dbf"],
        &["d/a.shx"],
        &["notes.pdf"],
    ];
    let files: Vec<PathBuf> = expected.concat().iter().rev().map(PathBuf::from).collect();
    let found: Vec<_> = bundles(&files).into_iter().map(|bundle| bundle.files).collect();
    assert_eq!(found, expected.map(|names| names.iter().map(PathBuf::from).collect::<Vec<_>>()));

    let folder = with_shapefile();
    assert_eq!(
        companions(&folder.path("a.dbf")),
        ["a.dbf", "a.prj", "a.shp", "a.shx"].map(|name| folder.path(name))
    );
    fs::rename(folder.path("a.dbf"), folder.path("c.dbf")).unwrap();
    assert_refused(folder.take(Kind::Eca, "a.shp", ""), ".dbf file is missing");
    assert_refused(folder.take(Kind::Eca, "c.dbf", ""), ".shp file is missing");
}

#[test]
fn equal_content_gives_an_equal_layer_that_outlives_its_files() {
    let folder = with_shapefile();
    zip(&folder, &["../survey/North", "__MACOSX/survey/._North"]);
    let layer = folder.take(Kind::Eca, "a.shp", "").unwrap();
    assert_eq!(folder.take(Kind::Eca, "a.zip", "").unwrap().fingerprint(), layer.fingerprint());
    companions(&folder.path("a.shp")).iter().for_each(|file| fs::remove_file(file).unwrap());

    let stored: SurveyLayer = postcard::from_bytes(&postcard::to_stdvec(&layer).unwrap()).unwrap();
    let mut real = serde_json::to_value(&layer).unwrap();
    assert_eq!(serde_json::from_value::<SurveyLayer>(real.clone()).unwrap(), layer);
    let [layer_id, _] =
        ["layer_id", "unusable"].map(|key| real.as_object_mut().unwrap().remove(key));
    let format_1 = serde_json::json!({"layer_id": layer_id, "recipe": real.to_string()});
    assert_eq!(serde_json::from_value::<SurveyLayer>(format_1).unwrap(), layer);
    fs::rename(folder.archive(), folder.path("moved")).unwrap();
    assert_eq!(values(&stored.surfaces(&folder.path("moved"), &LATTICE).unwrap()[0].1), [20.0; 9]);
    assert_eq!(folder.path("moved").read_dir().unwrap().count(), 2, "its files, and its rows");
    assert_refused(layer.surfaces(&folder.archive(), &LATTICE), "send the layer again");
}

#[test]
fn one_of_several_layers_must_be_chosen() {
    let folder = with_shapefile();
    zip(&folder, &["boundary", "survey"]);
    folder.run("ogr2ogr a.gpkg a.shp -nln boundary -where FID=0");
    folder.run("ogr2ogr -update a.gpkg a.shp -nln survey");
    for name in ["a.zip", "a.gpkg"] {
        assert_refused(folder.take(Kind::Eca, name, ""), "constants = { layer = ");
        assert_eq!(
            values(&folder.surfaces(Kind::Eca, name, "constants = { layer = 'Survey' }")[0].1)
                .len(),
            9
        );
    }
}

#[test]
fn damaged_and_oversized_files_are_refused_and_leave_nothing_behind() {
    let folder = with_shapefile();
    let table = fs::read(folder.path("a.dbf")).unwrap();
    folder.put("a.dbf", &table[..table.len() - 300]);
    assert_refused(folder.take(Kind::Eca, "a.shp", ""), "truncated");
    folder.raster("a.tif", &LATTICE, &[""], |_, east, south| (east * south).sin() + 9.0);
    folder.put("b.tif", &fs::read(folder.path("a.tif")).unwrap()[..2000]);
    assert_refused(folder.take(Kind::Elevation, "b.tif", ""), "truncated");
    for name in ["c.zip", "c.gpkg", "c.geojson", "c.tif"] {
        folder.put(name, "lon,lat");
        assert_refused(folder.take(Kind::Eca, name, ""), "not ");
    }

    // A small zip whose directory says that its member has 2 GiB, or 10 bytes.
    let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    zip.start_file("a.tif", SimpleFileOptions::default()).unwrap();
    io::copy(&mut io::repeat(0).take(100_000), &mut zip).unwrap();
    let mut bytes = zip.finish().unwrap().into_inner();
    let size_at = bytes.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap() + 24;
    for (size, words) in [(1_u32 << 31, "100 times its size"), (10, "stated size")] {
        bytes[size_at..][..4].copy_from_slice(&size.to_le_bytes());
        folder.put("bomb.zip", &bytes);
        assert_refused(folder.take(Kind::Elevation, "bomb.zip", ""), words);
    }
    assert_eq!(folder.archive().read_dir().unwrap().count(), 0);
}

#[test]
fn no_file_makes_gdal_open_another() {
    let folder = with_shapefile();
    folder.raster("other.tif", &LATTICE, &[""], |_, _, _| 50.0);
    folder.run_with(
        "gdal_translate -q -of VRT",
        &[folder.path("other.tif").to_str().unwrap(), "a.vrt"],
    );
    let virtual_raster = fs::read(folder.path("a.vrt")).unwrap();
    assert_refused(folder.take(Kind::Elevation, "a.vrt", ""), "a .vrt file is not read");
    for name in ["b.tif", "b.asc", "b.gpkg"] {
        folder.put(name, &virtual_raster);
        assert_refused(folder.take(Kind::Elevation, name, ""), "not ");
    }
    folder.put("other.tif.ovr", &virtual_raster);
    assert_refused(folder.take(Kind::Elevation, "other.tif", ""), "its .ovr file");
    fs::remove_file(folder.path("other.tif.ovr")).unwrap();
    let item = format!("<MDI key='OVERVIEW_FILE'>{}</MDI>", folder.path("a.vrt").display());
    folder.put(
        "other.tif.aux.xml",
        format!("<PAMDataset><Metadata domain='OVERVIEWS'>{item}</Metadata></PAMDataset>"),
    );
    assert_refused(folder.take(Kind::Elevation, "other.tif", ""), "points to another file");
    let crs = format!(r#"{{"type":"link","properties":{{"href":{:?}}}}}"#, folder.path("a.prj"));
    folder.put("c.geojson", format!(r#"{{"type":"FeatureCollection","crs":{crs},"features":[]}}"#));
    assert_refused(folder.take(Kind::Eca, "c.geojson", ""), "must give a name");
}
