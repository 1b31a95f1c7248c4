//! Applying the photo model to orthomosaics.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use geo::MultiPolygon;
use soilflow_engine::{Collection, Graph, Singleton, Task, Wanted, Workshop};
use soilflow_places::Fields;
use soilflow_records::{Digest, Kind, Real, Shared, real, record};
use soilflow_soil::LEAST_MAPPED_SHARE;
use soilflow_surveys::SurveyLayer;
use soilflow_tables::{FieldEstimate, Map};

use crate::classify::{BATCH, load, share_row};
use crate::{PhotoModel, PhotoSettings};

record! {
    /// Classifies the cells of one field in an orthomosaic.
    struct DrawClasses {
        model: Shared<PhotoModel>,
        layer: Shared<SurveyLayer>,
        field_id: Arc<str>,
        boundary: Shared<MultiPolygon>,
        cell_m: Real,
    }

    /// One field's class map: its files, and the field's class shares.
    #[derive(Default)]
    struct ClassMap {
        layers: Vec<Map>,
        shares: Vec<FieldEstimate>,
    }
}

/// Writes a class map for each field that an orthomosaic covers, and gives its class shares.
pub(crate) fn draw<'s>(
    graph: &Graph<'s>,
    layers: Collection<'s, Shared<SurveyLayer>>,
    fields: &Fields<'s>,
    model: &Singleton<'s, Option<Shared<PhotoModel>>>,
    settings: &Singleton<'s, PhotoSettings>,
) -> Collection<'s, FieldEstimate> {
    let model = model.zip(settings, |model, settings| (model.clone(), settings.photos.cell_m));
    let mosaics = fields.meeting(layers.filter(|it| it.kind == Kind::Photos), |it| it.bounds);
    let wanted = mosaics.with(&model, |(layer, field), (model, cell_m)| {
        let task = DrawClasses {
            model: model.clone()?,
            layer: layer.clone(),
            field_id: field.field_id.clone(),
            boundary: field.boundary.clone(),
            cell_m: *cell_m,
        };
        Some((Wanted::new(Digest::of(&("class map", &layer.layer_id, &field.field_id)), task), ()))
    });
    let maps = graph.request::<DrawClasses, _>(wanted);
    let maps = maps.flat_map(|((), progress)| progress.outcome().cloned());
    graph.table(maps.clone().flat_map(|map| map.layers));
    maps.flat_map(|map| map.shares)
}

impl Task for DrawClasses {
    type Outcome = ClassMap;
    const STORED_AS: &'static str = "class_map";
    const DOING: &'static str = "Drawing class maps";
    const DONE: &'static str = "class maps drawn";
    const PRIORITY: u8 = 100;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn blame(&self) -> Option<(String, &'static str)> {
        Some((self.layer.layer_id.clone(), "class map"))
    }

    fn files(map: &ClassMap) -> Vec<String> {
        map.layers.iter().map(|layer| layer.path.clone()).collect()
    }

    fn run(&self, workshop: &Workshop) -> Result<ClassMap> {
        let DrawClasses { model: described, layer, field_id, boundary, cell_m } = self;
        let Workshop { farm, blobs, id, progress, .. } = workshop;
        let model = load(described, blobs)?;
        let grid = soilflow_surveys::grid(boundary, cell_m.0)
            .map_err(|cause| anyhow!("{cause}; raise cell_m under [photos]"))?;
        let lattice = grid.lattice;
        let mut patches = layer.patches(&farm.layers(), &lattice)?;
        let [mut classes, mut confidences] = [(); 2].map(|()| vec![f32::NAN; lattice.cells()]);
        let (mut counts, mut seen) = (vec![0; described.classes.len()], 0);
        for (number, cells) in grid.inside.chunks(BATCH).enumerate() {
            progress(format!(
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
        ensure!(
            described.validated,
            "no class map of {field_id}: the photo model has shown no skill on held-out photos"
        );
        ensure!(
            classified > 0,
            "no class map of {field_id}: all of it is unlike the model's training photos"
        );

        let mut map = ClassMap::default();
        std::fs::create_dir_all(farm.maps())?;
        for (name, values) in [("class", &classes), ("confidence", &confidences)] {
            let path = farm.maps().join(format!("photos-{}-{name}.tif", id.short()));
            soilflow_surveys::write_bands(&path, &lattice, &[(name.into(), values)])?;
            map.layers.push(Map {
                property: "photo_class".into(),
                layer: name.into(),
                path: farm.name_of(&path),
                unit: "1".into(),
                rule: None,
                method: None,
                depth_from_cm: None,
                depth_cm: None,
                samples: None,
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
            ..share_row(described, class, field_id, (*count, classified))
        }));
        Ok(map)
    }
}
