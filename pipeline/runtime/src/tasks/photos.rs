//! The tasks on photos and orthomosaics.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use soilflow_graph::photos::{
    ClassMap, Classified, MosaicOrder, OWN_LABELS, PhotoModel, PhotoSet, share_row,
};
use soilflow_graph::soil::LEAST_MAPPED_SHARE;
use soilflow_graph::task::Outcome;
use soilflow_records::{Digest, Rgb, Shared, real};
use soilflow_tables::{FieldEstimate, Map};
use soilflow_vision::Labelled;

use super::work::Workshop;
use crate::photos::{PIXELS, describe, pretrained, with_trainer};

/// How many photos, or cells of an orthomosaic, go through the network together.
pub(super) const BATCH: usize = 16;

/// The model that was used last. Reading one takes longer than a batch does.
static LOADED: Mutex<Option<(Digest, Arc<soilflow_vision::PhotoModel>)>> = Mutex::new(None);

impl Workshop<'_> {
    fn pixels(&self, blob: Digest) -> Result<Rgb> {
        Ok(PIXELS.read(&self.photos.get(blob)?)?)
    }

    fn photo_model(&self, blob: Digest) -> Result<Arc<soilflow_vision::PhotoModel>> {
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, model)) = loaded.as_ref().filter(|(own, _)| *own == blob) {
            return Ok(Arc::clone(model));
        }
        let model = Arc::new(soilflow_vision::PhotoModel::from_bytes(&self.blobs.get(blob)?)?);
        *loaded = Some((blob, Arc::clone(&model)));
        Ok(model)
    }

    pub(super) fn train_photos(&self, set: &PhotoSet) -> Result<Outcome> {
        let photo = |(blob, class, sample_id): &(Digest, String, String)| {
            Ok(Labelled {
                name: blob.to_string(),
                class: class.clone(),
                image: self.pixels(*blob)?,
                group: Some(sample_id.clone()),
            })
        };
        let photos = set.photos.iter().map(photo).collect::<Result<Vec<_>>>()?;
        let progress = |_: &str, share: f32| {
            (self.progress)(format!("training on photos, {:.0}%", share * 100.0))
        };
        let checkpoint = self.farm.checkpoint("own photos");
        let (model, _) = with_trainer(
            set.recipe,
            pretrained(self.farm, set.recipe, &set.resnet)?,
            &checkpoint,
            &progress,
            |trainer| soilflow_vision::train(&photos, trainer),
        )?;
        Ok(Outcome::PhotoModel(Shared::new(describe(&model, OWN_LABELS.into(), self.blobs)?)))
    }

    /// An outcome for each photo. One that cannot be read costs the others nothing.
    pub(super) fn classify(
        &self,
        model: &Shared<PhotoModel>,
        photos: &[Digest],
    ) -> Result<Vec<Outcome>> {
        let images: Vec<_> = photos.iter().map(|blob| self.pixels(*blob)).collect();
        let mut found = self
            .photo_model(model.blob)?
            .classify(&images.iter().flatten().collect::<Vec<_>>())
            .into_iter();
        let outcome = |image: &Result<Rgb>| match image.as_ref().map(|_| found.next()) {
            Ok(Some(found)) => Outcome::Classified(Classified {
                model: model.clone(),
                class: found.class,
                confidence: real(found.confidence),
                is_familiar: found.is_familiar,
            }),
            Ok(None) => Outcome::Failed(super::FAULT.into()),
            Err(error) => Outcome::Failed(format!("{error:#}")),
        };
        Ok(images.iter().map(outcome).collect())
    }

    pub(super) fn map_classes(&self, order: &MosaicOrder, id: Digest) -> Result<ClassMap> {
        let MosaicOrder { model: described, layer, field_id, boundary, cell_m } = order;
        let model = self.photo_model(described.blob)?;
        let grid = soilflow_surveys::grid(boundary, cell_m.0)
            .map_err(|cause| anyhow!("{cause}; raise cell_m under [photos]"))?;
        let lattice = grid.lattice;
        let mut patches = super::zones::survey(layer)?.patches(&self.farm.layers(), &lattice)?;
        let [mut classes, mut confidences] = [(); 2].map(|()| vec![f32::NAN; lattice.cells()]);
        let (mut counts, mut seen) = (vec![0; described.classes.len()], 0);
        for (number, cells) in grid.inside.chunks(BATCH).enumerate() {
            (self.progress)(format!(
                "classifying {}, {}%",
                layer.layer_id,
                100 * number * BATCH / grid.inside.len()
            ));
            let mut images = Vec::new();
            for cell in cells.iter().map(|cell| *cell as usize) {
                images.extend(
                    patches
                        .rgb(lattice.centre(cell), cell_m.0, model.size())?
                        .map(|image| (cell, image)),
                );
            }
            seen += images.len();
            let found = model.classify(&images.iter().map(|(_, image)| image).collect::<Vec<_>>());
            for ((cell, _), found) in
                images.iter().zip(found).filter(|(_, found)| found.is_familiar)
            {
                (classes[*cell], confidences[*cell]) =
                    ((found.class + 1) as f32, found.confidence as f32);
                counts[found.class] += 1;
            }
        }
        let classified: usize = counts.iter().sum();
        if seen == 0 {
            return Ok(ClassMap::default());
        }
        anyhow::ensure!(
            described.validated,
            "no class map of {field_id}: the photo model has shown no skill on held-out photos"
        );
        anyhow::ensure!(
            classified > 0,
            "no class map of {field_id}: all of it is unlike the model's training photos"
        );

        let mut map = ClassMap::default();
        std::fs::create_dir_all(self.farm.maps())?;
        for (name, values) in [("class", &classes), ("confidence", &confidences)] {
            let path = self.farm.maps().join(format!("photos-{}-{name}.tif", id.short()));
            soilflow_surveys::write_bands(&path, &lattice, &[(name.into(), values)])?;
            map.layers.push(Map {
                property: "photo_class".into(),
                layer: name.into(),
                path: self.farm.name_of(&path),
                unit: "1".into(),
                rule: None,
                time: None,
                model_id: described.id(),
                scene_id: Some(layer.layer_id.clone()),
                cell_m: *cell_m,
                crs: format!("EPSG:{}", lattice.epsg),
            });
        }
        let mapped_share = classified as f64 / grid.inside.len() as f64;
        map.shares.extend(counts.iter().enumerate().map(|(class, count)| FieldEstimate {
            validated: mapped_share >= LEAST_MAPPED_SHARE,
            scene_id: Some(layer.layer_id.clone()),
            mapped_share: Some(real(mapped_share)),
            ..share_row(
                described,
                class,
                field_id,
                soilflow_vision::share(*count, classified, described.accuracy.0),
            )
        }));
        Ok(map)
    }
}
