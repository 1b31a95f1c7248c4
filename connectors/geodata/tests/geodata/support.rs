//! A farm in a temporary folder, and small rasters to put in it.

use std::fs;
use std::path::{Path, PathBuf};

use gdal::raster::{Buffer, RasterCreationOptions};
use gdal::spatial_ref::SpatialRef;
use gdal::{Dataset, DriverManager, Metadata};
use geo::{LineString, Polygon};
use soilflow_geodata::{
    Access, Area, Cutout, Scene, SceneError, bundles, companions, inspect, inspect_item, read,
    to_lon_lat,
};
use soilflow_records::{LonLat, Time};
use soilflow_settings::{Mapping, Scenes};
use tempfile::TempDir;

pub const EAST: f64 = 500_000.0;
pub const NORTH: f64 = 5_800_000.0;
pub const DATE_AND_SCALE: &str = "time = 2024-05-01\nscale = 0.0001\n";

pub fn time(text: &str) -> Time {
    text.parse().unwrap()
}

pub fn now() -> Time {
    time("2025-01-01T00:00:00Z")
}

pub fn test_data(path: &str) -> PathBuf {
    Path::new(&std::env::var("SOILFLOW_TEST_DATA").expect("SOILFLOW_TEST_DATA is set")).join(path)
}

pub struct Farm {
    pub folder: TempDir,
    pub inbox: PathBuf,
    pub archive: PathBuf,
    pub settings: Scenes,
    pub mapping: Option<Mapping>,
}

impl Farm {
    pub fn new() -> Farm {
        let folder = tempfile::tempdir().unwrap();
        let (inbox, archive) = (folder.path().join("inbox"), folder.path().join("archive"));
        fs::create_dir(&inbox).unwrap();
        Farm { folder, inbox, archive, settings: Scenes::default(), mapping: None }
    }

    pub fn access(&self) -> Access<'_> {
        Access { settings: &self.settings, farm: self.folder.path(), archive: &self.archive }
    }

    /// A path below the inbox, whose folder exists.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.inbox.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn scenes(&self) -> Vec<Result<Scene, SceneError>> {
        let take =
            |bundle| inspect(bundle, &self.inbox, self.mapping.as_ref(), &self.access(), now());
        let found = bundles(&companions(&self.inbox));
        found.iter().flat_map(|it| take(it).unwrap_or_else(|error| vec![Err(error)])).collect()
    }

    #[track_caller]
    fn only(&self) -> Result<Scene, SceneError> {
        let mut scenes = self.scenes();
        assert_eq!(scenes.len(), 1, "{scenes:?}");
        scenes.remove(0)
    }

    #[track_caller]
    pub fn scene(&self) -> Scene {
        self.only().unwrap()
    }

    #[track_caller]
    pub fn rejects(&self, words: &str) {
        assert_rejected(self.only(), words);
    }

    pub fn item(&self, item: &serde_json::Value) -> Result<Scene, SceneError> {
        inspect_item(item.to_string().as_bytes(), None, &self.access(), now())?.remove(0)
    }

    #[track_caller]
    pub fn read(&self, scene: &Scene, area: &Area) -> Cutout {
        read(scene, area, &self.access()).unwrap().unwrap()
    }

    /// Every pixel of a scene made from [`Tif`]s.
    #[track_caller]
    pub fn whole(&self, scene: &Scene) -> Cutout {
        self.read(scene, &rectangle(-5.0, -5.0, 3000.0, 3000.0))
    }
}

#[track_caller]
pub fn assert_rejected<T: std::fmt::Debug>(result: Result<T, SceneError>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.to_string().contains(words) && !error.is_transient(), "{error:?}");
}

/// The place some metres east and south of the test rasters' corner.
pub fn place(east_m: f64, south_m: f64) -> LonLat {
    to_lon_lat("EPSG:32633", EAST + east_m, NORTH - south_m).unwrap()
}

pub fn ring(west: f64, top: f64, east: f64, bottom: f64) -> LineString {
    let corners = [(west, top), (east, top), (east, bottom), (west, bottom)];
    corners.into_iter().map(|(x, y)| place(x, y).point()).collect()
}

pub fn rectangle(west: f64, top: f64, east: f64, bottom: f64) -> Area {
    Area::Field(Polygon::new(ring(west, top, east, bottom), Vec::new()).into())
}

pub fn wavelengths(scene: &Scene) -> Vec<f64> {
    scene.bands.iter().map(|band| band.wavelength_nm.0).collect()
}

pub fn usable(cutout: &Cutout) -> usize {
    cutout.patch.usable.iter().filter(|usable| **usable).count()
}

/// Per band, the mean of the usable pixels.
pub fn means(cutout: &Cutout) -> Vec<f64> {
    let patch = &cutout.patch;
    let mean = |plane: &[f32]| {
        let values = plane.iter().zip(&patch.usable).filter(|(_, usable)| **usable);
        values.map(|(value, _)| f64::from(*value)).sum::<f64>() / usable(cutout) as f64
    };
    patch.reflectance.chunks(patch.usable.len()).map(mean).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    let close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
    assert!(found.len() == expected.len() && close, "{found:?} is not {expected:?}");
}

/// A raster of 16-bit values, by default with 10 m pixels at the test corner in UTM 33N.
pub struct Tif {
    pub width: usize,
    pub planes: Vec<Vec<u16>>,
    pub names: Vec<&'static str>,
    pub transform: [f64; 6],
    pub epsg: u32,
    pub driver: &'static str,
    pub options: Vec<&'static str>,
}

impl Tif {
    pub fn new(width: usize, planes: &[&[u16]]) -> Tif {
        Tif {
            width,
            planes: planes.iter().map(|plane| plane.to_vec()).collect(),
            names: Vec::new(),
            transform: [EAST, 10.0, 0.0, NORTH, 0.0, -10.0],
            epsg: 32633,
            driver: "GTiff",
            options: Vec::new(),
        }
    }

    /// A square with one value per band.
    pub fn flat(side: usize, values: &[u16]) -> Tif {
        let planes = values.iter().map(|value| vec![*value; side * side]).collect();
        Tif { planes, ..Tif::new(side, &[]) }
    }

    pub fn named(self, names: &[&'static str]) -> Tif {
        Tif { names: names.to_vec(), ..self }
    }

    pub fn pixel_m(self, size: f64) -> Tif {
        Tif { transform: [EAST, size, 0.0, NORTH, 0.0, -size], ..self }
    }

    pub fn lossless_jp2(self) -> Tif {
        Tif {
            driver: "JP2OpenJPEG",
            options: vec!["CODEC=JP2", "REVERSIBLE=YES", "QUALITY=100"],
            ..self
        }
    }

    pub fn write(&self, path: &Path) {
        self.write_with(path, |_| {});
    }

    pub fn write_with(&self, path: &Path, change: impl FnOnce(&mut Dataset)) {
        let size = (self.width, self.planes[0].len() / self.width);
        let memory = DriverManager::get_driver_by_name("MEM").unwrap();
        let mut dataset =
            memory.create_with_band_type::<u16, _>("", size.0, size.1, self.planes.len()).unwrap();
        dataset.set_geo_transform(&self.transform).unwrap();
        dataset.set_spatial_ref(&SpatialRef::from_epsg(self.epsg).unwrap()).unwrap();
        for (index, plane) in self.planes.iter().enumerate() {
            let mut band = dataset.rasterband(index + 1).unwrap();
            band.write((0, 0), size, &mut Buffer::new(size, plane.clone())).unwrap();
            band.set_description(self.names.get(index).unwrap_or(&"")).unwrap();
        }
        change(&mut dataset);
        let options = RasterCreationOptions::from_iter(self.options.iter().copied());
        let driver = DriverManager::get_driver_by_name(self.driver).unwrap();
        dataset.create_copy(&driver, path, &options).unwrap().close().unwrap();
    }

    pub fn bytes(&self) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        self.write(&folder.path().join("raster"));
        fs::read(folder.path().join("raster")).unwrap()
    }
}

/// Values from 1000 to 3000 that do not compress.
pub fn noise(count: usize) -> Vec<u16> {
    let mut hash = blake3::Hasher::new().finalize_xof();
    let mut bytes = vec![0; count];
    hash.fill(&mut bytes);
    bytes.into_iter().map(|byte| 1000 + u16::from(byte) * 7).collect()
}
