//! A field whose layers are taken in one by one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use gdal::vector::ToGdal;
use geo::{GeodesicArea, MultiPolygon};
use soilflow_geodata::Access;
use soilflow_records::{Kind, Shared, ZoneSource, real};
use soilflow_settings::{Mapping, Scenes, Settings};
use soilflow_surveys::{SurveyLayer, bundles, companions, inspect};
use soilflow_vision::ResNet;
use soilflow_zoning::{GridSpec, Stack, Zoning, layer_features, scene_indices};
use tempfile::TempDir;

pub struct Plot {
    pub boundary: MultiPolygon,
    pub cell_m: f64,
    pub folder: TempDir,
    pub resnet: Option<Arc<ResNet>>,
    pub blobs: Vec<(ZoneSource, Vec<u8>)>,
}

pub fn mapping(body: &str) -> Option<Mapping> {
    let text = format!("[[mappings]]\nfiles = '*'\n{body}");
    (!body.is_empty()).then(|| Settings::parse(&text).unwrap().mappings.remove(0))
}

impl Plot {
    pub fn new(boundary: MultiPolygon) -> Plot {
        let folder = tempfile::tempdir().unwrap();
        Plot { boundary, cell_m: 3.0, folder, resnet: None, blobs: Vec::new() }
    }

    pub fn ground(&self) -> GridSpec {
        GridSpec { boundary: Shared::new(self.boundary.clone()), cell_m: real(self.cell_m) }
    }

    pub fn layer(&self, kind: Kind, path: &Path, settings: &str) -> SurveyLayer {
        let bundle = bundles(&companions(path)).remove(0);
        inspect(kind, &bundle, mapping(settings).as_ref(), self.folder.path()).unwrap()
    }

    pub fn features(&self, layers: &[SurveyLayer]) -> Result<Option<Vec<u8>>> {
        let resnet = || self.resnet.clone().ok_or_else(|| anyhow!("there are no weights"));
        let (archive, textures) = (self.folder.path(), BTreeMap::new());
        layer_features(&self.ground(), layers, archive, &textures, &resnet, &|_| {})
    }

    pub fn add(&mut self, kind: Kind, paths: &[&Path], settings: &str) {
        let layers = Vec::from_iter(paths.iter().map(|path| self.layer(kind, path, settings)));
        self.blobs.push((ZoneSource::of(kind).unwrap(), self.features(&layers).unwrap().unwrap()));
    }

    /// Adds the scenes in a folder that show enough of the field, and counts them.
    pub fn add_scenes(&mut self, inbox: &Path) -> usize {
        let (settings, folder) = (Scenes::default(), self.folder.path());
        let access = Access { settings: &settings, farm: folder, archive: folder };
        let now = "2025-01-01T00:00:00Z".parse().unwrap();
        let mut blobs = Vec::new();
        for bundle in soilflow_geodata::bundles(&soilflow_geodata::companions(inbox)) {
            for scene in soilflow_geodata::inspect(&bundle, inbox, None, &access, now).unwrap() {
                blobs.extend(scene_indices(&self.ground(), &scene.unwrap(), &access).unwrap());
            }
        }
        let count = blobs.len();
        self.blobs.extend(blobs.into_iter().map(|bytes| (ZoneSource::Scenes, bytes)));
        count
    }

    pub fn stack(&self) -> Stack {
        Stack::new(&self.ground(), self.blobs.iter().cloned().map(Ok)).unwrap()
    }

    /// The share of the field that the zones' outlines cover, each of which must be valid.
    pub fn share_zoned(&self, zoning: &Zoning) -> f64 {
        let rows = zoning.rows();
        assert!(rows.iter().all(|(_, outline)| outline.to_gdal().unwrap().is_valid()));
        let area_ha: f64 = rows.iter().map(|(row, _)| row.area_ha.0).sum();
        1e4 * area_ha / self.boundary.geodesic_area_signed().abs()
    }
}
