//! From photos and orthomosaics to classes, class maps and each field's shares.

mod class_maps;
mod classify;
mod feed;
mod labels;
mod model;
mod training;

use soilflow_engine::{Collection, Graph, Registry};
use soilflow_places::Fields;
use soilflow_records::{LocatedSample, Shared};
use soilflow_surveys::SurveyLayer;
use soilflow_tables::{FieldEstimate, Map, Model, PhotoRow};
use soilflow_zoning::LayerFeed;

pub use classify::{Classified, Classify};
pub use feed::{Photo, Photos};
pub use model::{ChosenModel, PhotoModel, PhotoSettings, UsePhotoModel};
pub use training::{TrainPhotos, pretrained, store_model, with_trainer};

/// Adds the feeds of photos and orthomosaics, and the tables of their classes.
pub fn register(registry: &mut Registry) {
    registry.section::<Photos>().feed(feed::PhotoFeed).feed(LayerFeed::mosaics());
    registry.configured(|config| [PhotoSettings::new(&config.settings)]);
    registry.service(ChosenModel::restore).request::<UsePhotoModel>();
    registry.table::<PhotoRow>().table::<Model>().table::<Map>().table::<FieldEstimate>();
}

/// Writes `photos` and the class maps. Returns the fields' class shares, which it also writes.
pub fn derive<'s>(
    graph: &Graph<'s>,
    fields: &Fields<'s>,
    samples: Collection<'s, LocatedSample>,
    layers: Collection<'s, Shared<SurveyLayer>>,
) -> Collection<'s, FieldEstimate> {
    let settings = graph.singleton::<PhotoSettings>();
    let photos = labels::label(graph.standing::<Photos>(), samples, fields, &settings);
    let model = model::serving(graph, photos.clone(), &settings);
    let from_photos = classify::classify(graph, photos, &model);
    let shares = from_photos.concat(class_maps::draw(graph, layers, fields, &model, &settings));
    graph.table(shares.clone());
    shares
}
