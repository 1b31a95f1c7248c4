//! How green each field is in each scene: (NIR - red) / (NIR + red), after Rouse et al. (1974).

use std::sync::Arc;

use soilflow_geodata::{Cutout, Scene};
use soilflow_records::{Real, Time, real, record};
use soilflow_tables::table;
use soilflow_zones::index_bands;

/// With less of a field clear, the rest is not the field, and lies in haze that no mask catches.
const LEAST_CLEAR_SHARE: f64 = 0.5;
/// Where no mask tells shadow, a pixel that is darker than this in the near infrared is taken for it.
const LEAST_LIT_INFRARED: f32 = 0.08;

table! {
    /// One field's NDVI in one scene that has red and near-infrared bands.
    FieldNdvi in "field_ndvi" {
        /// The field.
        field_id: Arc<str>,
        /// When the scene was taken.
        time: Time as "UTC",
        /// The scene.
        scene_id: String,
        /// Its sensor. Those with other bands give slightly other values.
        sensor: String,
        /// The mean over the field's clear pixels. NULL if under half of the field is clear, or if
        /// a scene with no cloud mask shows cloud on over a tenth of it.
        ndvi: Option<Real> as "1",
        /// A tenth of those pixels are below this. It is the spread in the field, not an error.
        ndvi_p10: Option<Real> as "1",
        /// A tenth of them are above this.
        ndvi_p90: Option<Real> as "1",
        /// The share of the field that the scene shows free of cloud, shadow and missing data.
        clear_share: Real as "1",
        /// Whether the scene has a cloud mask. Without one, thin cloud and light shadow go unseen.
        has_cloud_mask: bool,
    }
}

record! {
    /// What a scene shows of an area's NDVI.
    #[derive(Copy)]
    pub struct Ndvi {
        /// The share of the area whose pixels count.
        pub clear_share: Real,
        /// Their mean, 10th and 90th percentile, if they stand for the area.
        pub figures: Option<[Real; 3]>,
    }
}

impl Ndvi {
    /// Of a cutout whose usable pixels are clear. `None` without red and near infrared.
    /// `is_overcast` says that cloud which could not be told lies on them.
    pub(super) fn of(scene: &Scene, cutout: &Cutout, is_overcast: bool) -> Option<Ndvi> {
        let [_, _, red, _, infrared, _] = index_bands(&scene.bands)?;
        let Cutout { patch, inside, share_in_scene, .. } = cutout;
        let plane = |band: usize| patch.reflectance.chunks(patch.usable.len().max(1)).nth(band);
        let least_infrared = if scene.has_cloud_mask() { 0.0 } else { LEAST_LIT_INFRARED };
        let pixels = plane(red?)?.iter().zip(plane(infrared?)?).zip(&patch.usable);
        let clear =
            pixels.filter(|((_, infrared), usable)| **usable && **infrared > least_infrared);
        // Atmospheric correction can leave the red of a dense canopy just below zero.
        let clear = clear.map(|((red, infrared), _)| (red.max(0.0), infrared));
        let mut values =
            Vec::from_iter(clear.map(|(red, infrared)| (infrared - red) / (infrared + red)));

        let clear_share = values.len() as f64 / (*inside).max(1) as f64 * share_in_scene;
        let figures = (clear_share >= LEAST_CLEAR_SHARE && !is_overcast).then(|| {
            let mean = values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64;
            [mean, quantile(&mut values, 0.1), quantile(&mut values, 0.9)].map(rounded)
        });
        Some(Ndvi { clear_share: rounded(clear_share), figures })
    }

    pub(super) fn row(self, field_id: Arc<str>, scene: &Scene) -> FieldNdvi {
        let [ndvi, ndvi_p10, ndvi_p90] = self.figures.map_or([None; 3], |own| own.map(Some));
        FieldNdvi {
            field_id,
            time: scene.time,
            scene_id: scene.scene_id.clone(),
            sensor: scene.sensor.clone(),
            ndvi,
            ndvi_p10,
            ndvi_p90,
            clear_share: self.clear_share,
            has_cloud_mask: scene.has_cloud_mask(),
        }
    }
}

/// The value at the nearest rank.
fn quantile(values: &mut [f32], share: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * share).round() as usize;
    f64::from(*values.select_nth_unstable_by(rank, f32::total_cmp).1)
}

fn rounded(value: f64) -> Real {
    real((value * 1e4).round() / 1e4)
}
