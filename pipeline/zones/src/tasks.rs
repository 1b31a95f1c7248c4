//! The tasks that make zones.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use geo::MultiPolygon;
use soilflow_engine::{Task, Workshop};
use soilflow_geodata::Scene;
use soilflow_records::{Digest, Real, Shared, ZoneRecipe, ZoneSource, record};
use soilflow_store::Blobs;
use soilflow_surveys::SurveyLayer;
use soilflow_tables::ZoneRow;

use crate::{GridSpec, Stack, layer_features, resnet, scene_indices};

record! {
    /// Stores one source's features for each cell of a field, unless its layers miss the field.
    pub struct GridLayers {
        /// The field's grid.
        pub ground: GridSpec,
        /// The layers of one kind, by name.
        pub layers: Vec<Shared<SurveyLayer>>,
        /// For soil maps, the user's sand, silt and clay by symbol.
        pub textures: BTreeMap<String, [Real; 3]>,
        /// For drone imagery, the name of the pretrained weights.
        pub resnet: String,
    }

    /// Stores a scene's indices for each cell of a field, unless it shows too little of that.
    pub struct GridScene {
        /// The scene.
        pub scene: Shared<Scene>,
        /// The field's grid.
        pub ground: GridSpec,
    }

    /// Divides a field into zones.
    pub struct DivideField {
        /// The field.
        pub field_id: Arc<str>,
        /// Its grid.
        pub ground: GridSpec,
        /// How to divide it.
        pub recipe: ZoneRecipe,
        /// The stored features of each source, and of each scene.
        pub features: Vec<(ZoneSource, Digest)>,
    }

    /// A field's zones.
    pub struct Zoned {
        /// What they were made from.
        pub order: Shared<DivideField>,
        /// The stored cells.
        pub blob: Digest,
        /// Each zone's row, and its outline.
        pub zones: Vec<(ZoneRow, Shared<MultiPolygon>)>,
    }
}

impl Zoned {
    /// The name of this division of the field.
    pub fn zoning_id(&self) -> &str {
        &self.zones[0].0.zoning_id
    }
}

impl Task for GridLayers {
    type Outcome = Option<Digest>;
    const STORED_AS: &'static str = "stored";
    const DOING: &'static str = "Gridding layers";
    const DONE: &'static str = "layers gridded";
    const PRIORITY: u8 = 60;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn run(&self, workshop: &Workshop) -> Result<Option<Digest>> {
        let layers = Vec::from_iter(self.layers.iter().map(|layer| SurveyLayer::clone(layer)));
        let textures =
            self.textures.iter().map(|(symbol, parts)| (symbol.clone(), parts.map(|part| part.0)));
        let progress = |share: f32| {
            (workshop.progress)(format!("reading {}, {:.0}%", layers[0].layer_id, share * 100.0))
        };
        let features = layer_features(
            &self.ground,
            &layers,
            &workshop.farm.layers(),
            &textures.collect(),
            &|| resnet(workshop.farm, &self.resnet),
            &progress,
        )?;
        features.map(|bytes| workshop.blobs.put(bytes)).transpose()
    }

    fn blame(&self) -> Option<(String, &'static str)> {
        Some((
            Vec::from_iter(self.layers.iter().map(|it| it.layer_id.as_str())).join(", "),
            "layer",
        ))
    }

    fn blobs(features: &Option<Digest>) -> Vec<Digest> {
        Vec::from_iter(*features)
    }
}

impl Task for GridScene {
    type Outcome = Option<Digest>;
    const STORED_AS: &'static str = "stored";
    const DOING: &'static str = "Gridding scenes";
    const DONE: &'static str = "layers gridded";
    const PRIORITY: u8 = 61;

    fn inputs(&self) -> Digest {
        Digest::of(&(self.scene.digest(), self.ground.boundary.digest(), self.ground.cell_m))
    }

    fn run(&self, workshop: &Workshop) -> Result<Option<Digest>> {
        let features = soilflow_soil::with_access(workshop, |access| {
            scene_indices(&self.ground, &self.scene, access)
        })?;
        features.map(|bytes| workshop.blobs.put(bytes)).transpose()
    }

    fn blobs(features: &Option<Digest>) -> Vec<Digest> {
        Vec::from_iter(*features)
    }
}

impl DivideField {
    /// Reads its features.
    pub(crate) fn stack(&self, blobs: &Blobs) -> Result<Stack> {
        let read = |(source, blob): &(ZoneSource, Digest)| Ok((*source, blobs.get(*blob)?.into()));
        Stack::new(&self.ground, self.features.iter().map(read))
    }

    /// Stores zones that were made from it.
    pub(crate) fn store(&self, zoning: &crate::Zoning, blobs: &Blobs) -> Result<Zoned> {
        let zones = zoning.rows().into_iter().map(|(row, outline)| (row, Shared::new(outline)));
        let (order, blob) = (Shared::new(self.clone()), blobs.put(zoning.to_bytes())?);
        Ok(Zoned { order, blob, zones: zones.collect() })
    }
}

impl Task for DivideField {
    type Outcome = Shared<Zoned>;
    const STORED_AS: &'static str = "zoned";
    const DOING: &'static str = "Zoning fields";
    const DONE: &'static str = "fields zoned";
    const PRIORITY: u8 = 70;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn run(&self, Workshop { blobs, .. }: &Workshop) -> Result<Shared<Zoned>> {
        self.store(&self.stack(blobs)?.zone(&self.field_id, &self.recipe)?, blobs).map(Shared::new)
    }

    fn blobs(zoned: &Shared<Zoned>) -> Vec<Digest> {
        vec![zoned.blob]
    }
}
