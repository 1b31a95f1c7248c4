//! The model that classifies a farm's photos: the user's, or else one from its own labels.

use std::collections::BTreeSet;

use anyhow::Result;
use soilflow_engine::{
    Answer, Collection, Epoch, Graph, Progress, Request, Service, Singleton, State, Wanted,
};
use soilflow_records::{Digest, Real, Shared, record};
use soilflow_settings::Settings;
use soilflow_tables::Model;
use soilflow_vision::{MIN_GROUPS_PER_CLASS, MIN_PHOTOS_PER_CLASS};

use crate::TrainPhotos;
use crate::labels::{CLASSES, PlacedPhoto};

/// The `input` of a model that a farm trains by itself.
pub(crate) const OWN_LABELS: &str = "photos beside lab samples";
const KEY: &str = "photo_model";

record! {
    /// What holds for all photos.
    pub struct PhotoSettings {
        pub(crate) photos: soilflow_settings::Photos,
        /// The name of the pretrained weights.
        resnet: String,
    }

    /// What the graph knows of a trained photo model.
    pub struct PhotoModel {
        /// Its bytes, in storage.
        pub blob: Digest,
        /// What it learned from.
        pub input: String,
        /// Its network, in words.
        pub network: String,
        /// Its classes, in order.
        pub classes: Vec<String>,
        /// How many held-out photos it was judged on.
        pub photos: usize,
        /// The share of them that it got right.
        pub accuracy: Real,
        /// That of the commonest class.
        pub baseline_accuracy: Real,
        /// Whether it is clearly better than that.
        pub validated: bool,
    }

    /// The model that the user trained, if there is one.
    pub struct ChosenModel(pub Option<Shared<PhotoModel>>);

    /// Has the farm classify photos with this model, or with its own.
    pub struct UsePhotoModel(pub Option<PhotoModel>);

    /// Where the farm's model comes from.
    enum Plan {
        Chosen(Shared<PhotoModel>),
        Train(Shared<TrainPhotos>),
        /// With what the labels lack, if there are photos.
        Wait(Option<String>),
    }
}

impl PhotoSettings {
    /// The graph's input.
    pub fn new(settings: &Settings) -> PhotoSettings {
        PhotoSettings { photos: settings.photos.clone(), resnet: settings.resnet.weights.clone() }
    }
}

impl PhotoModel {
    /// Its name in the tables.
    pub fn id(&self) -> String {
        format!("photos-{}", self.blob.short())
    }

    fn row(&self) -> Model {
        let classes = (1..).zip(&self.classes).map(|(number, class)| format!("{number} {class}"));
        Model {
            model_id: Some(self.id()),
            note: Some(format!(
                "{}; classes: {}",
                self.network,
                Vec::from_iter(classes).join(", ")
            )),
            validated: self.validated,
            accuracy: Some(self.accuracy),
            baseline_accuracy: Some(self.baseline_accuracy),
            ..Model::new("photos", &self.input, "class", self.photos)
        }
    }
}

impl ChosenModel {
    pub(crate) fn restore(state: &State, epoch: &mut Epoch) -> Result<ChosenModel> {
        let chosen = ChosenModel(state.get::<PhotoModel>(KEY)?.map(Shared::new));
        epoch.updates.set(chosen.clone());
        Ok(chosen)
    }
}

impl Service for ChosenModel {
    fn blobs(&self) -> Vec<Digest> {
        self.0.iter().map(|model| model.blob).collect()
    }
}

impl Request for UsePhotoModel {
    const NAME: &'static str = "use photo model";
    type Service = ChosenModel;

    fn carry_out(self, chosen: &mut ChosenModel, epoch: &mut Epoch) -> Result<Answer> {
        epoch.additions.set(KEY.into(), &self.0)?;
        chosen.0 = self.0.map(Shared::new);
        epoch.updates.set(chosen.clone());
        Ok(Ok(match &chosen.0 {
            Some(model) => {
                format!("The farm now classifies photos with {}, its earlier ones too.", model.id())
            }
            None => {
                "The farm now trains its own photo model, if lab samples label its photos.".into()
            }
        }))
    }
}

/// The training that some labels allow, or what they lack.
fn training(
    settings: &PhotoSettings,
    labelled: &[(Digest, String, String)],
) -> Result<TrainPhotos, String> {
    if settings.photos.thresholds.is_empty() {
        return Err("run `soilflow train photos DIR`, or set thresholds under [photos] so that lab samples label the photos beside them".into());
    }
    let counts = CLASSES.map(|class| {
        let samples = Vec::from_iter(labelled.iter().filter(|it| it.1 == class).map(|it| &it.2));
        (class, samples.len(), BTreeSet::from_iter(samples).len())
    });
    let enough =
        counts.iter().filter(|it| it.1 >= MIN_PHOTOS_PER_CLASS && it.2 >= MIN_GROUPS_PER_CLASS);
    let enough = Vec::from_iter(enough.map(|count| count.0));
    if enough.len() < 2 {
        let has =
            counts.map(|(class, photos, samples)| format!("{class} has {photos} beside {samples}"));
        return Err(format!(
            "two classes need {MIN_PHOTOS_PER_CLASS} photos beside {MIN_GROUPS_PER_CLASS} lab samples each: {}",
            has.join(", ")
        ));
    }
    let photos = labelled.iter().filter(|photo| enough.contains(&&*photo.1)).cloned().collect();
    Ok(TrainPhotos { recipe: settings.photos.recipe(), resnet: settings.resnet.clone(), photos })
}

/// Writes the row of `models`, and gives the model that serves.
pub(crate) fn serving<'s>(
    graph: &Graph<'s>,
    photos: Collection<'s, PlacedPhoto>,
    settings: &Singleton<'s, PhotoSettings>,
) -> Singleton<'s, Option<Shared<PhotoModel>>> {
    let labels = photos.map(|PlacedPhoto { photo, label, .. }| {
        let (class, sample_id) = label.filter(|_| !photo.is_grey)?;
        Some((photo.thumbnail, class, sample_id))
    });
    let labels = labels.gather(|all| Vec::from_iter(all.iter().copied().cloned()));
    let own = labels.zip(settings, |labels, settings| {
        match training(settings, &Vec::from_iter(labels.iter().flatten().cloned())) {
            Ok(task) => Plan::Train(Shared::new(task)),
            Err(lack) => Plan::Wait((!labels.is_empty()).then_some(lack)),
        }
    });
    let plan = graph.singleton::<ChosenModel>().zip(&own, |ChosenModel(chosen), own| {
        chosen.clone().map_or_else(|| own.clone(), Plan::Chosen)
    });

    let unready = || Model::new("photos", OWN_LABELS, "class", 0);
    let wanted = plan.flat_map(|plan| {
        let Plan::Train(task) = plan else { return None };
        Some((Wanted::new(Digest::of(&"train photos"), TrainPhotos::clone(&task)), ()))
    });
    // The model, or else the row that says why there is none.
    let trained =
        graph.request::<TrainPhotos, _>(wanted).map(move |((), progress)| match progress {
            Progress::Done(Ok(model)) | Progress::Pending(Some(Ok(model))) => (Some(model), None),
            Progress::Done(Err(cause)) => (None, Some(unready().failed(cause))),
            Progress::Pending(_) => (None, Some(Model { status: "training".into(), ..unready() })),
        });
    let states = trained.concat(plan.flat_map(move |plan| match plan {
        Plan::Chosen(model) => Some((Some(model), None)),
        Plan::Wait(lack) => Some((None, lack.map(|lack| unready().waiting(lack)))),
        Plan::Train(_) => None,
    }));
    graph.table(states.clone().flat_map(|(model, row)| row.or(model.map(|model| model.row()))));
    states.flat_map(|(model, _)| model).gather(|models| models.first().copied().cloned())
}
