//! Applying the photo model, and what its classes say of each field.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use soilflow_engine::{Collection, Graph, Singleton, Task, Wanted, Workshop};
use soilflow_records::{Digest, Real, Rgb, Shared, Time, real, record};
use soilflow_store::Blobs;
use soilflow_tables::{FieldEstimate, PhotoRow};

use crate::PhotoModel;
use crate::feed::PIXELS;
use crate::labels::PlacedPhoto;

/// How many photos, or cells of an orthomosaic, go through the network together.
pub(crate) const BATCH: usize = 16;
/// Fewer validated photos than this say too little of a field.
const LEAST_PHOTOS: usize = 5;

/// The model that was used last. Reading one takes longer than a batch does.
static LOADED: Mutex<Option<(Digest, Arc<soilflow_vision::PhotoModel>)>> = Mutex::new(None);

record! {
    /// Applies a model to a photo.
    pub struct Classify {
        /// The model.
        pub model: Shared<PhotoModel>,
        /// The photo's stored pixels.
        pub pixels: Digest,
    }

    /// What a model says of a photo.
    pub struct Classified {
        /// The model.
        pub model: Shared<PhotoModel>,
        /// The number of the class.
        pub class: usize,
        /// The chance that it is right.
        pub confidence: Real,
        /// Whether the photo is like those that the model learned from.
        pub is_familiar: bool,
    }
}

pub(crate) fn pixels(blob: Digest, workshop: &Workshop) -> Result<Rgb> {
    Ok(PIXELS.read(&Blobs::photos(workshop.storage).get(blob)?)?)
}

pub(crate) fn load(model: &PhotoModel, blobs: &Blobs) -> Result<Arc<soilflow_vision::PhotoModel>> {
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, network)) = loaded.as_ref().filter(|(own, _)| *own == model.blob) {
        return Ok(Arc::clone(network));
    }
    let network = Arc::new(soilflow_vision::PhotoModel::from_bytes(&blobs.get(model.blob)?)?);
    *loaded = Some((model.blob, Arc::clone(&network)));
    Ok(network)
}

impl Task for Classify {
    type Outcome = Classified;
    const STORED_AS: &'static str = "classified";
    const DOING: &'static str = "Classifying photos";
    const DONE: &'static str = "photos classified";
    const PRIORITY: u8 = 0;
    const BATCH: usize = BATCH;

    fn inputs(&self) -> Digest {
        Digest::of(&(self.model.digest(), self.pixels))
    }

    fn joins(&self, first: &Classify) -> bool {
        self.model == first.model
    }

    fn run(&self, workshop: &Workshop) -> Result<Classified> {
        Classify::run_all(&[self], workshop)?.pop().context("the model gave no class")
    }

    fn run_all(tasks: &[&Classify], workshop: &Workshop) -> Result<Vec<Classified>> {
        let images = tasks.iter().map(|task| pixels(task.pixels, workshop));
        let (images, model) = (images.collect::<Result<Vec<_>>>()?, &tasks[0].model);
        let found = load(model, workshop.blobs)?.classify(&Vec::from_iter(&images));
        let classified = found.into_iter().map(|found| Classified {
            model: model.clone(),
            class: found.class,
            confidence: real(found.confidence),
            is_familiar: found.is_familiar,
        });
        Ok(classified.collect())
    }
}

impl Classified {
    /// Why it is not validated, if it is not.
    fn doubt(&self, is_grey: bool) -> Option<&'static str> {
        let doubts = [
            (!self.model.validated, "the model has shown no skill on held-out photos"),
            (is_grey, "it has no colour"),
            (!self.is_familiar, "it is unlike the model's training photos"),
        ];
        doubts.into_iter().find(|(holds, _)| *holds).map(|(_, doubt)| doubt)
    }
}

fn row(placed: &PlacedPhoto, found: Result<&Classified, &str>) -> PhotoRow {
    let PlacedPhoto { photo, field_id, label } = placed;
    let doubt = found.map_or_else(Some, |found| found.doubt(photo.is_grey));
    let astray = (photo.place.is_some() && field_id.is_none()).then_some("it lies in no field");
    let notes: Vec<_> =
        doubt.into_iter().chain(astray).chain(photo.notes.iter().map(String::as_str)).collect();
    let (label, sample_id) = label.clone().unzip();
    PhotoRow {
        photo_id: photo.photo_id.clone(),
        time: photo.time,
        lon: photo.place.map(|place| place.lon),
        lat: photo.place.map(|place| place.lat),
        field_id: field_id.clone(),
        class: found.ok().map(|found| found.model.classes[found.class].clone()),
        confidence: found.ok().map(|found| found.confidence),
        validated: doubt.is_none(),
        model_id: found.ok().map(|found| found.model.id()),
        note: (!notes.is_empty()).then(|| notes.join("; ")),
        label,
        sample_id,
    }
}

/// A row of `field_estimates` for one class's share: `count` of so many photos or cells.
pub(crate) fn share_row(
    model: &PhotoModel,
    class: usize,
    field_id: &Arc<str>,
    (count, of): (usize, usize),
) -> FieldEstimate {
    let share = soilflow_vision::share(count, of, model.accuracy.0);
    let [value, low, high] = share.map(|share| Some(real(share)));
    let name = model.classes[class].to_lowercase().replace(char::is_whitespace, "_");
    FieldEstimate {
        field_id: field_id.clone(),
        time: None,
        property: format!("share_{name}"),
        value,
        low,
        high,
        unit: "1".into(),
        validated: model.validated,
        model_id: model.id(),
        scene_id: None,
        method: Some("photos".into()),
        depth_from_cm: None,
        depth_cm: None,
        mapped_share: None,
        threshold: None,
        area_over_limit_ha: None,
        area_over_limit_low_ha: None,
        area_over_limit_high_ha: None,
        samples: None,
    }
}

/// Writes `photos`, and gives each field's class shares on each day with photos.
pub(crate) fn classify<'s>(
    graph: &Graph<'s>,
    photos: Collection<'s, PlacedPhoto>,
    model: &Singleton<'s, Option<Shared<PhotoModel>>>,
) -> Collection<'s, FieldEstimate> {
    graph.table(photos.clone().with(model, |placed, model| {
        model.is_none().then(|| row(placed, Err("it waits for a model; see the table models")))
    }));
    let wanted = photos.with(model, |placed, model| {
        let task = Classify { model: model.clone()?, pixels: placed.photo.thumbnail };
        Some((Wanted::new(Digest::of(&("classify", task.pixels)), task), placed.clone()))
    });
    let classified = graph.request::<Classify, _>(wanted);
    graph.table(classified.clone().map(|(placed, progress)| match progress.serving() {
        Some(found) => row(&placed, found.as_ref().map_err(String::as_str)),
        None => row(&placed, Err("it is being classified")),
    }));
    // A copy of a photo under another name is the same record here, and so counts once.
    let trusted = classified.flat_map(|(PlacedPhoto { photo, field_id, .. }, progress)| {
        let found = progress.outcome().filter(|found| found.doubt(photo.is_grey).is_none())?;
        let key = (field_id?, photo.time.map(Time::day), found.model.clone());
        Some((key, (photo.time, photo.thumbnail, found.class)))
    });
    let shares = trusted.group(|(field_id, _, model), photos| {
        let row = |class| {
            let count = photos.iter().filter(|photo| photo.2 == class).count();
            FieldEstimate {
                time: photos.last().and_then(|newest| newest.0),
                validated: photos.len() >= LEAST_PHOTOS,
                ..share_row(model, class, field_id, (count, photos.len()))
            }
        };
        Vec::from_iter((0..model.classes.len()).map(row))
    });
    shares.values()
}
