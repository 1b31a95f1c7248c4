//! Survey layers and orthomosaics: their section of the journal, and their feeds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::sources::{
    Bundle, Decoder, Failure, Feed, Files, Inline, InputFormat, Preview, Shape, Site,
    check_archive, preview_numbers,
};
use soilflow_engine::{Answer, Claims, Epoch, Request, Section};
use soilflow_records::{Kind, Shared, real};
use soilflow_store::Journal;
use soilflow_surveys::SurveyLayer;

use crate::same_ground::{KnownLayers, sample};

/// The folder in a farm's `data` that keeps the layers' files.
const ARCHIVE: &str = "layers";

/// The claims about survey layers and orthomosaics, by their ids.
pub struct Layers;

impl Section for Layers {
    const NAME: &'static str = "layers";
    type Key = String;
    type Value = Shared<SurveyLayer>;

    fn kind(layer_id: &String) -> Kind {
        let kind = layer_id.split_once('/').and_then(|(kind, _)| kind.parse().ok());
        kind.expect("a layer's id starts with its kind")
    }
}

/// Takes back the layer of this id.
#[derive(Serialize, Deserialize)]
pub struct RetractLayer(pub String);

impl Request for RetractLayer {
    const NAME: &'static str = "retract layer";
    type Service = Claims<Layers>;

    fn carry_out(self, layers: &mut Claims<Layers>, epoch: &mut Epoch) -> Result<Answer> {
        layers.retract(|layer_id| *layer_id == self.0, epoch)
    }
}

/// Reads the layers of one kind.
pub struct LayerFeed {
    kind: Kind,
    words: &'static str,
    known: Arc<KnownLayers>,
    /// Of the feeds that share `known`, one reads it from the journal.
    restores: bool,
}

impl LayerFeed {
    pub(crate) fn surveys() -> [LayerFeed; 5] {
        let known = Arc::default();
        let kinds = [
            (Kind::Eca, "eca veris em38 dualem"),
            (Kind::Elevation, "elevation elevations dem dtm"),
            (Kind::SoilMaps, "soilmap soilmaps ssurgo"),
            (Kind::Drone, "drone drones ortho orthomosaic"),
            (Kind::Yield, "yield yields harvest"),
        ];
        kinds.map(|(kind, words)| LayerFeed {
            kind,
            words,
            known: Arc::clone(&known),
            restores: kind == Kind::Eca,
        })
    }

    /// For the orthomosaics among the photos. Register it after their feed.
    pub fn mosaics() -> LayerFeed {
        LayerFeed { kind: Kind::Photos, words: "", known: Arc::default(), restores: true }
    }
}

impl Feed for LayerFeed {
    type Section = Layers;

    fn format(&self) -> InputFormat {
        InputFormat {
            has_local_times: false,
            to_lon_lat: soilflow_geodata::to_lon_lat,
            ..InputFormat::new(self.kind, Shape::Bundle(Inline::NamedFile), self.words)
        }
    }

    fn decode_files(
        &self,
        files: Files<String>,
        site: &Site,
        decoder: &mut Decoder<Layers>,
    ) -> Result<(), Failure> {
        let (bundle, archive) = (files.bundle, site.data.join(ARCHIVE));
        let read = soilflow_surveys::inspect_with(self.kind, bundle, &decoder.context, &archive);
        if read.is_err() {
            check_archive(&archive, &bundle.files)?;
        }
        let read = read?;
        if read.unusable.count() > 0 {
            decoder.reject(format!("{}. The rest was taken in", read.unusable));
        }
        let layer = self.known.name(read, files.earlier_key, &site.config.fields, &archive);
        decoder.add(1, layer.layer_id.clone(), None, layer);
        Ok(())
    }

    fn preview(&self, layer_id: &String, layer: &Shared<SurveyLayer>, data: &Path) -> Vec<Preview> {
        let mut rows = vec![vec![
            ("layer_id", layer_id.clone()),
            ("content", layer.content.clone()),
            ("bounds", preview_numbers(layer.bounds)),
        ]];
        for (name, places) in sample(layer, &data.join(ARCHIVE)).into_iter().flatten() {
            rows.extend(places.into_iter().take(4).map(|(place, value)| {
                vec![
                    ("lon", format!("{:.5}", place.x())),
                    ("lat", format!("{:.5}", place.y())),
                    ("property", name.clone()),
                    ("value", preview_numbers([real(value)])),
                ]
            }));
        }
        rows
    }

    fn bundles(&self, files: Vec<PathBuf>) -> Vec<Bundle> {
        soilflow_surveys::bundles(&files)
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        soilflow_surveys::companions(path)
    }

    fn takes_over(&self, main: &Path) -> bool {
        soilflow_surveys::is_georeferenced(main)
    }

    fn may_crash(&self, main: &Path) -> bool {
        let ending = main.extension().unwrap_or_default();
        !["csv", "txt"].iter().any(|text| ending.eq_ignore_ascii_case(text))
    }

    fn restore(&self, journal: &Journal) -> Result<()> {
        if self.restores {
            self.known.restore(Claims::<Layers>::stored(journal)?);
        }
        Ok(())
    }
}
