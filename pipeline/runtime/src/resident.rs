//! The inputs that the dataflow holds at all times: settings, models, samples, scenes, layers and photos.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use geo::BoundingRect;
use soilflow_graph::photos::{PhotoModel, PhotoSettings};
use soilflow_graph::soil::{Mask, SoilModel, SoilSettings};
use soilflow_graph::zones::{Ground, Plot};
use soilflow_graph::{Fields, Input};
use soilflow_history::NodeSettings;
use soilflow_node_model::NodeModel;
use soilflow_records::{Digest, Field, Shared, Time, real};
use soilflow_store::{Blobs, Journal};

use crate::Farm;
use crate::config::{Config, ConfigFiles};
use crate::dataflow::Updates;
use crate::journal::{Additions, LAYERS, PHOTOS, SAMPLES, SCENES, State};
use crate::requests::Answer;
use crate::stored::{NODE_MODEL, load_node_model};

const MASK: &str = "mask";
const PHOTO_MODEL: &str = "photo_model";
const LIBRARY: &str = "library/";

pub(crate) struct Resident {
    files: ConfigFiles,
    blobs: Blobs,
    node_model: (Option<Digest>, Shared<NodeModel>),
    mask: Option<Mask>,
    photo_model: Option<PhotoModel>,
    libraries: BTreeMap<String, SoilModel>,
    /// What the dataflow has of the above.
    given: BTreeSet<Input>,
}

impl Resident {
    /// Gives the dataflow the stored claims. The rest follows at the first refresh.
    pub fn restore(
        farm: &Farm,
        state: &State,
        journal: &Journal,
        blobs: &Blobs,
        updates: &mut Updates,
    ) -> Result<Resident> {
        for entry in journal.section(SAMPLES)? {
            updates.push((Input::Sample(entry.parse()?), 1));
        }
        for entry in journal.section(SCENES)? {
            updates.push((Input::Scene(entry.parse()?), 1));
        }
        for entry in journal.section(LAYERS)? {
            updates.push((Input::Layer(entry.parse()?), 1));
        }
        for entry in journal.section(PHOTOS)? {
            updates.push((Input::Photo(entry.parse()?), 1));
        }
        let blob = state.get(NODE_MODEL)?;
        Ok(Resident {
            files: ConfigFiles::restore(farm, state)?,
            blobs: blobs.clone(),
            node_model: (blob, Shared::new(load_node_model(blobs, blob)?)),
            mask: state.get(MASK)?,
            photo_model: state.get(PHOTO_MODEL)?,
            libraries: state.under(LIBRARY)?,
            given: BTreeSet::new(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.files.config
    }

    /// The blobs of the models that the user trained.
    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        self.libraries
            .values()
            .map(|model| model.blob)
            .chain(self.node_model.0)
            .chain(self.mask.map(|mask| mask.blob))
            .chain(self.photo_model.as_ref().map(|model| model.blob))
    }

    /// Takes in edits to the farm's files, and says whether there were any.
    pub fn refresh(
        &mut self,
        additions: &mut Additions,
        now: Time,
        updates: &mut Updates,
    ) -> Result<bool> {
        let has_read = self.files.refresh(additions, now)?;
        if has_read {
            self.give(updates);
        }
        Ok(has_read)
    }

    pub fn use_node_model(
        &mut self,
        blob: Option<Digest>,
        additions: &mut Additions,
        updates: &mut Updates,
    ) -> Result<Answer> {
        self.node_model = match load_node_model(&self.blobs, blob) {
            Ok(model) => (blob, Shared::new(model)),
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        additions.set(NODE_MODEL.into(), &blob)?;
        self.give(updates);
        Ok(Ok(format!(
            "The farm now uses {}, for its past readings too.",
            self.node_settings().model_id()
        )))
    }

    pub fn use_mask(
        &mut self,
        mask: Option<Mask>,
        additions: &mut Additions,
        updates: &mut Updates,
    ) -> Result<Answer> {
        self.mask = mask;
        additions.set(MASK.into(), &mask)?;
        self.give(updates);
        Ok(Ok(match mask {
            Some(_) => "The farm now finds bare soil with it, in every scene that has these bands.",
            None => "The farm now finds bare soil with the spectral-index rules.",
        }
        .into()))
    }

    pub fn use_photo_model(
        &mut self,
        model: Option<PhotoModel>,
        additions: &mut Additions,
        updates: &mut Updates,
    ) -> Result<Answer> {
        additions.set(PHOTO_MODEL.into(), &model)?;
        self.photo_model = model;
        self.give(updates);
        Ok(Ok(match &self.photo_model {
            Some(model) => {
                format!("The farm now classifies photos with {}, its earlier ones too.", model.id())
            }
            None => {
                "The farm now trains its own photo model, if lab samples label its photos.".into()
            }
        }))
    }

    pub fn set_library(
        &mut self,
        name: String,
        model: Option<SoilModel>,
        additions: &mut Additions,
        updates: &mut Updates,
    ) -> Result<Answer> {
        let key = format!("{LIBRARY}{name}");
        let done = match model {
            Some(model) => {
                additions.set(key, &model)?;
                let done = format!(
                    "The farm now applies {} to every scene whose bands cover it.",
                    model.id()
                );
                self.libraries.insert(name, model);
                done
            }
            None if self.libraries.remove(&name).is_some() => {
                additions.unset(key)?;
                format!("The model from {name} and its estimates are withdrawn.")
            }
            None => {
                return Ok(Err(format!(
                    "no model was trained on {name:?}; see the `input` column of `models`"
                )));
            }
        };
        self.give(updates);
        Ok(Ok(done))
    }

    fn node_settings(&self) -> NodeSettings {
        let settings = &self.config().settings;
        NodeSettings {
            model: self.node_model.1.clone(),
            rules: settings.alerts.nodes.as_slice().into(),
            pair_within: settings.nodes.pair_within,
            curve: settings.nodes.curve,
        }
    }

    fn soil_settings(&self) -> SoilSettings {
        let settings = &self.config().settings;
        let watched = settings.alerts.fields.iter().map(|rule| &rule.property);
        SoilSettings {
            rules: settings.alerts.fields.as_slice().into(),
            mapped: settings
                .maps
                .properties
                .iter()
                .chain(watched)
                .cloned()
                .collect::<BTreeSet<_>>()
                .into(),
            cell_m: settings.maps.cell_m.map(real),
            mask: self.mask,
        }
    }

    fn plot(&self, field: &Field) -> Option<Input> {
        let settings = &self.config().settings;
        let (recipe, bounds) =
            (settings.zones.recipe(&field.field_id), field.boundary.bounding_rect()?);
        let textures =
            settings.zones.textures.iter().map(|(symbol, parts)| (symbol.clone(), parts.map(real)));
        Some(Input::Plot(Shared::new(Plot {
            field_id: field.field_id.as_str().into(),
            ground: Ground {
                boundary: Shared::new(field.boundary.clone()),
                cell_m: recipe.cell_side_m(),
            },
            bounds: [bounds.min().x, bounds.min().y, bounds.max().x, bounds.max().y].map(real),
            recipe,
            textures: textures.collect(),
            resnet: settings.resnet.weights.clone(),
        })))
    }

    #[expect(clippy::mutable_key_type, reason = "a model is compared by its hash, not its cache")]
    fn give(&mut self, updates: &mut Updates) {
        let config = self.config();
        let inputs: BTreeSet<Input> = [
            Input::NodeSettings(self.node_settings()),
            Input::SoilSettings(self.soil_settings()),
            Input::Fields(Shared::new(Fields::new(&config.fields))),
            Input::PhotoSettings(PhotoSettings {
                photos: config.settings.photos.clone(),
                resnet: config.settings.resnet.weights.clone(),
                model: self.photo_model.clone().map(Shared::new),
            }),
        ]
        .into_iter()
        .chain(config.fields.iter().filter_map(|field| self.plot(field)))
        .chain(config.installations.iter().cloned().map(Input::Installation))
        .chain(self.libraries.values().map(|model| Input::Library(Shared::new(model.clone()))))
        .collect();
        updates.extend(self.given.difference(&inputs).map(|input| (input.clone(), -1)));
        updates.extend(inputs.difference(&self.given).map(|input| (input.clone(), 1)));
        self.given = inputs;
    }
}
