//! `soilflow train photos` and `soilflow evaluate photos`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;
use soilflow_engine::Farm;
use soilflow_photos::UsePhotoModel;
use soilflow_records::{Digest, Network, PhotoRecipe};
use soilflow_sql::spreadsheet_text;
use soilflow_store::Blobs;
use soilflow_vision::{Labelled, Report, Trainer, VisionError};

use super::{name_of, write};
use crate::console;

const ENDINGS: [&str; 5] = ["jpg", "jpeg", "png", "tif", "tiff"];

#[derive(Clone, Copy, clap::ValueEnum)]
enum NetworkName {
    /// Four convolutional blocks, trained from nothing
    Cnn,
    /// A head on the pretrained ResNet18
    Resnet,
}

#[derive(clap::Args)]
pub struct Train {
    /// The photos, in one folder for each class
    dir: PathBuf,
    /// [default: as under [photos] in farm.toml, else resnet]
    #[arg(long, value_enum)]
    network: Option<NetworkName>,
    /// The side of the network's input, in pixels
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// The most passes over the photos
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Draw the curves of loss and accuracy to this SVG file
    #[arg(long, value_name = "FILE")]
    curves: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Evaluate {
    #[command(flatten)]
    training: Train,
    /// Score on these photos, and not on a fifth of the first
    #[arg(long, value_name = "DIR")]
    test: Option<PathBuf>,
    /// Write each test photo's `file`, `observed` and `predicted` to this CSV
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// The photos below a folder, each of the class that its first folder is named for.
fn load(folder: &Path) -> Result<Vec<Labelled>> {
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let mut listing = soilflow_inbox::Folder::new(folder.into(), false);
    let found = listing.poll();
    if let Some(path) = listing.obstacles().keys().next() {
        anyhow::bail!("cannot read {}", path.display());
    }
    let is_photo = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|ending| ENDINGS.iter().any(|own| ending.eq_ignore_ascii_case(own)))
    };
    let paths: Vec<_> = found.changed.iter().filter(is_photo).collect();
    let read = |path: &&PathBuf| {
        let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
        let class = name
            .split_once('/')
            .with_context(|| format!("{name} is in no class's folder"))?
            .0
            .into();
        let photo = soilflow_images::decode(&super::read(path)?, None)
            .map_err(|cause| anyhow!("{name}: {cause}"))?;
        anyhow::Ok(Labelled { name, class, image: photo.thumbnail, group: None })
    };
    let mut photos = Vec::new();
    for read in paths.par_iter().map(read).collect::<Vec<_>>() {
        photos.extend(read.inspect_err(|error| console::warn(&format!("left out {error:#}"))).ok());
    }
    ensure!(
        !photos.is_empty(),
        "{} has no JPEG, PNG or TIFF photos in folders named for their classes",
        folder.display()
    );
    Ok(photos)
}

impl Train {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let photos = load(&self.dir)?;
        let (model, report) =
            self.with_trainer(farm, "train", |trainer| soilflow_vision::train(&photos, trainer))?;
        let input = name_of(&self.dir.canonicalize()?).into();
        let described = soilflow_photos::store_model(&model, input, &Blobs::new(&farm.storage()?))?;
        console::say(&report.to_string());
        super::submit(farm, &UsePhotoModel(Some(described)))?;
        self.draw(&report)
    }

    fn with_trainer<T>(
        &self,
        farm: &Farm,
        purpose: &str,
        work: impl FnOnce(&Trainer) -> Result<T, VisionError>,
    ) -> Result<T> {
        let settings = farm.settings()?;
        let set = settings.photos.recipe();
        let network = self.network.map(|name| {
            if matches!(name, NetworkName::Cnn) { Network::Cnn } else { Network::Resnet }
        });
        let recipe = PhotoRecipe {
            network: network.or(set.network),
            size: self.size.or(set.size),
            epochs: self.epochs.or(set.epochs),
        };
        let name = format!("{purpose}-{}", Digest::of(&(self.dir.canonicalize()?, recipe)).short());
        let checkpoint = match farm.exists() {
            true => farm.checkpoint(&name),
            false => farm.root().join(format!(".soilflow-{name}")),
        };
        if checkpoint.exists() {
            console::warn(
                "An earlier run was interrupted. This one goes on from there, if the photos are the same.",
            );
        }
        let resnet = match soilflow_photos::pretrained(farm, recipe, &settings.resnet.weights) {
            Err(error) if recipe.network.is_none() => {
                console::warn(&format!(
                    "{error:#}. Training `cnn`, which is slower and less accurate."
                ));
                None
            }
            found => found?,
        };
        console::with_progress(|progress| {
            soilflow_photos::with_trainer(recipe, resnet, &checkpoint, progress, work)
        })
    }

    fn draw(&self, report: &Report) -> Result<()> {
        self.curves.iter().try_for_each(|path| write(path, report.curves_svg()))
    }
}

impl Evaluate {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let (photos, test) =
            (load(&self.training.dir)?, self.test.as_deref().map(load).transpose()?);
        let report = self.training.with_trainer(farm, "evaluate", |trainer| {
            soilflow_vision::evaluate(&photos, test.as_deref(), trainer)
        })?;
        console::say(&report.to_string());
        if let Some(path) = &self.out {
            let mut table = csv::Writer::from_writer(Vec::new());
            table.write_record(["file", "observed", "predicted"])?;
            for (file, observed, predicted) in report.predictions() {
                table.write_record([file, observed, predicted].map(spreadsheet_text))?;
            }
            write(path, table.into_inner()?)?;
        }
        self.training.draw(&report)
    }
}
