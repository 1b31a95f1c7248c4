//! Training and evaluation, from labelled photos to a model and its report.

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use soilflow_records::{Digest, Format, Network, PhotoRecipe, Rgb};

use crate::album::{Album, Entry, gather};
use crate::array::select;
use crate::curve::Curve;
use crate::descent::descend;
use crate::familiar::{Familiar, Look};
use crate::head::Head;
use crate::model::{Scorer, Verdict, looks, see};
use crate::report::Outcome;
use crate::split::{FOLDS, Label, folds, thinned};
use crate::{Labelled, PhotoModel, PhotoSkill, Report, ResNet, SIZES, VisionError};
use crate::{cnn, resnet};

/// The paper's 224 takes hours without a GPU.
const CNN_SIZE: usize = 64;
/// Larger inputs were no more accurate.
const RESNET_SIZE: usize = 128;
/// Section 3.5 of the paper.
const EPOCHS: usize = 60;
/// The head and the familiarity test compare every pair of photos, so they take at most this many.
pub(crate) const MOST_COMPARED: usize = 4000;
/// The head has no epochs. Its slow part is the ResNet, which is saved after this many photos.
const PHOTOS_PER_CHECKPOINT: usize = 256;
const CHECKPOINT: Format = Format { signature: "soilflow photo checkpoint", version: 2 };

/// How to train, and whom to tell.
pub struct Trainer<'a> {
    /// The network, its input size and its epochs. The head has no epochs, and ignores them.
    pub recipe: PhotoRecipe,
    /// The pretrained weights. Without them, a recipe that names no network gets the paper's.
    pub resnet: Option<&'a ResNet>,
    /// Told what is being done, and how far the whole run is, from 0 to 1.
    pub progress: &'a (dyn Fn(&str, f32) + Sync),
    /// Called after each epoch with all that is needed to go on.
    pub checkpoint: &'a dyn Fn(&[u8]),
    /// What `checkpoint` was last given. A state that is damaged, or for other photos or another
    /// recipe, is ignored. A resumed run ends in the same model.
    pub resume: Option<&'a [u8]>,
}

/// One training, with the recipe's gaps filled.
pub(crate) struct Run<'a> {
    trainer: &'a Trainer<'a>,
    /// `None` for the paper's network.
    resnet: Option<&'a ResNet>,
    pub size: usize,
    pub epochs: usize,
    /// The photos that a checkpoint must be of.
    photos: Digest,
}

impl<'a> Run<'a> {
    fn new(trainer: &'a Trainer<'a>) -> Result<Run<'a>, VisionError> {
        let recipe = trainer.recipe;
        let resnet = match recipe.network {
            None => trainer.resnet,
            Some(Network::Cnn) => None,
            Some(Network::Resnet) => Some(trainer.resnet.ok_or(VisionError::NoWeights)?),
        };
        let size = recipe.size.unwrap_or(resnet.map_or(CNN_SIZE, |_| RESNET_SIZE));
        match recipe.epochs.unwrap_or(EPOCHS) {
            _ if !SIZES.contains(&size) => Err(VisionError::Size(size)),
            0 => Err(VisionError::NoEpochs),
            epochs => Ok(Run { trainer, resnet, size, epochs, photos: Digest::default() }),
        }
    }

    fn on(self, album: &Album) -> Run<'a> {
        Run { photos: album.digest(), ..self }
    }

    fn key(&self) -> Digest {
        Digest::of(&(self.photos, self.resnet.map(ResNet::digest), self.size, self.epochs))
    }

    pub fn progress(&self, stage: &str, done: f32) {
        (self.trainer.progress)(stage, done);
    }

    pub fn save(&self, state: &impl Serialize) {
        (self.trainer.checkpoint)(&CHECKPOINT.write(&(self.key(), state)));
    }

    pub fn resumed<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = self.trainer.resume?;
        // The key is read alone first, since another network's state has another layout.
        CHECKPOINT.read(bytes).ok().filter(|key: &Digest| *key == self.key())?;
        CHECKPOINT.read(bytes).ok().map(|(_, state): (Digest, T)| state)
    }
}

/// Trains a model and measures its skill.
///
/// The head learns from every photo, and its skill is that of the whole recipe under
/// cross-validation. The paper's network is too slow for that: it never sees the fifth of the
/// photos that its skill is measured on.
pub fn train(photos: &[Labelled], trainer: &Trainer) -> Result<(PhotoModel, Report), VisionError> {
    let run = Run::new(trainer)?;
    run.progress("finding near-copies", 0.0);
    let (album, ..) = gather(photos, &[])?;
    let Some(resnet) = run.resnet else {
        let (kept, test) = album.split();
        return fit_and_test(&kept, &test, run);
    };

    let run = run.on(&album);
    let looks = describe(resnet, &album.images(), &run);
    let mut outcomes = Vec::new();
    for (at, fold) in folds(&album.labels).iter().enumerate() {
        run.progress("cross-validating the head", 0.8 + 0.18 * at as f32 / FOLDS as f32);
        let (kept, labels) = (select(&looks, &fold.kept), select(&album.labels, &fold.kept));
        let (head, verdict, _) = fit_head(&kept, &labels, album.classes.len())?;
        outcomes.extend(fold.held.iter().map(|&at| {
            let result = verdict.on(&head.scores(&looks[at]), &looks[at]);
            Outcome::new(&album.entries[at], &album.classes, result)
        }));
    }
    let (model, curve) = head_model(resnet, &looks, &album, &run)?;
    let report = Report::new(&model, &album.entries, None, outcomes, curve);
    run.progress("done", 1.0);
    Ok((PhotoModel { skill: report.skill(), ..model }, report))
}

/// Trains on `photos` and scores on `test`, or on a stratified 80:20 split by group.
///
/// Every test photo is scored. Its near-copies among `photos`, and the rest of its group, are left
/// out of training, and the report says how many.
pub fn evaluate(
    photos: &[Labelled],
    test: Option<&[Labelled]>,
    trainer: &Trainer,
) -> Result<Report, VisionError> {
    let run = Run::new(trainer)?;
    if test.is_some_and(<[_]>::is_empty) {
        return Err(VisionError::NoTestPhotos);
    }
    run.progress("finding near-copies", 0.0);
    let (album, given, left_out) = gather(photos, test.unwrap_or_default())?;
    let (album, test) = if test.is_some() { (album, given) } else { album.split() };
    let (_, report) = fit_and_test(&album, &test, run)?;
    Ok(Report { left_out, ..report })
}

fn fit_and_test(
    album: &Album,
    test: &[Entry],
    run: Run,
) -> Result<(PhotoModel, Report), VisionError> {
    let run = run.on(album);
    let (model, curve) = match run.resnet {
        Some(resnet) => head_model(resnet, &describe(resnet, &album.images(), &run), album, &run)?,
        None => cnn_model(album, &run),
    };
    let results = model.classify(&Vec::from_iter(test.iter().map(|entry| &entry.photo.image)));
    let outcomes = (test.iter().zip(results))
        .map(|(entry, result)| Outcome::new(entry, &album.classes, result))
        .collect();
    let report = Report::new(&model, &album.entries, Some(test), outcomes, curve);
    run.progress("done", 1.0);
    Ok((PhotoModel { skill: report.skill(), ..model }, report))
}

fn unmeasured(album: &Album, run: &Run, scorer: Scorer, verdict: Verdict) -> PhotoModel {
    let (classes, skill) = (album.classes.clone(), PhotoSkill::default());
    PhotoModel { classes, size: run.size, scorer, verdict, skill }
}

fn cnn_model(album: &Album, run: &Run) -> (PhotoModel, Curve) {
    let (network, calibration, curve) = descend(album, run);
    let (rows, size) = (thinned(&album.labels, MOST_COMPARED), run.size);
    let images = select(&album.images(), &rows);
    let looks: Vec<Look> = images.par_iter().map(|image| see(&network, image, size).1).collect();
    let familiar = Familiar::new(&looks, &select(&album.labels, &rows), &cnn::PARTS);
    (unmeasured(album, run, Scorer::Cnn(network), Verdict { calibration, familiar }), curve)
}

fn head_model(
    resnet: &ResNet,
    looks: &[Look],
    album: &Album,
    run: &Run,
) -> Result<(PhotoModel, Curve), VisionError> {
    run.progress("fitting the head", 0.98);
    let (head, verdict, curve) = fit_head(looks, &album.labels, album.classes.len())?;
    Ok((unmeasured(album, run, Scorer::Resnet(Box::new(resnet.clone()), head), verdict), curve))
}

fn fit_head(
    looks: &[Look],
    labels: &[Label],
    classes: usize,
) -> Result<(Head, Verdict, Curve), VisionError> {
    let rows = thinned(labels, MOST_COMPARED);
    let (looks, labels) = (select(looks, &rows), select(labels, &rows));
    let (head, calibration, curve) = Head::fit(&looks, &labels, classes)?;
    // The last two stages hardly tell noise or a flat colour from soil.
    let familiar = Familiar::new(&looks, &labels, &resnet::PARTS[..4]);
    Ok((head, Verdict { calibration, familiar }, curve))
}

fn describe(resnet: &ResNet, images: &[&Rgb], run: &Run) -> Vec<Look> {
    let (mut done, size): (Vec<Look>, _) = (run.resumed().unwrap_or_default(), run.size);
    for part in images[done.len()..].chunks(PHOTOS_PER_CHECKPOINT) {
        run.progress(
            "passing photos through ResNet18",
            0.8 * done.len() as f32 / images.len() as f32,
        );
        done.par_extend(
            part.par_chunks(resnet::BATCH).flat_map_iter(|few| looks(resnet, few, size)),
        );
        run.save(&done);
    }
    done
}
