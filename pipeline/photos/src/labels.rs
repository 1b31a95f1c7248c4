//! Labels for photos, from the lab samples beside them.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_engine::{Collection, Singleton};
use soilflow_places::{Fields, overlapping};
use soilflow_records::{Censored, LocatedSample, LonLat, Real, Sample, Shared, real, record};

use crate::{Photo, PhotoSettings};

pub(crate) const CLASSES: [&str; 3] = ["Infertile", "Moderately Fertile", "Fertile"];
/// A degree of latitude is nowhere shorter.
const METRES_A_DEGREE: f64 = 110_000.0;

record! {
    /// A photo, placed on the farm.
    pub(crate) struct PlacedPhoto {
        pub photo: Shared<Photo>,
        pub field_id: Option<Arc<str>>,
        /// Its class by the nearest sample, and that sample's name.
        pub label: Option<(String, String)>,
    }
}

/// 0, 1 or 2 for a low, medium or high result. `None` if a censored one could be either.
fn level(sample: &Sample, [low, high]: [Real; 2]) -> Option<usize> {
    match (sample.censored, sample.value) {
        (None, value) => value.map(|value| usize::from(value >= low) + usize::from(value >= high)),
        (Some(Censored::Below), bound) => bound.is_none_or(|bound| bound <= low).then_some(0),
        (Some(Censored::Above), bound) => bound.is_none_or(|bound| bound >= high).then_some(2),
    }
}

/// A sample's class is the mean level of its nutrients, cut into thirds. It must have them all.
fn class(levels: &BTreeMap<&String, usize>, nutrients: usize) -> Option<usize> {
    let thrice = 3 * levels.values().sum::<usize>();
    let class = usize::from(thrice >= 2 * nutrients) + usize::from(thrice > 4 * nutrients);
    (levels.len() == nutrients).then_some(class)
}

/// A rectangle that holds all within some distance of a place.
fn around(LonLat { lon, lat }: LonLat, metres: Real) -> [Real; 4] {
    let north = metres / METRES_A_DEGREE;
    let east = (north / lat.to_radians().cos()).min(real(180.0));
    [lon - east, lat - north, lon + east, lat + north]
}

/// Each photo with its field and its label.
pub(crate) fn label<'s>(
    photos: Collection<'s, Shared<Photo>>,
    samples: Collection<'s, LocatedSample>,
    fields: &Fields<'s>,
    settings: &Singleton<'s, PhotoSettings>,
) -> Collection<'s, PlacedPhoto> {
    let thresholds = settings.map(|settings| settings.photos.thresholds);
    let levels = samples.with(&thresholds, |LocatedSample { sample, .. }, thresholds| {
        let level = level(sample, *thresholds.get(&sample.property)?)?;
        let place = sample.place.point().filter(|_| sample.is_topsoil())?;
        let key = (sample.sample_id.clone(), sample.time, sample.depth, place, thresholds.len());
        Some((key, (sample.clone(), level)))
    });
    let graded = levels.group(|(.., nutrients), results| {
        class(&results.iter().map(|(it, level)| (&it.property, *level)).collect(), *nutrients)
    });

    let reach = settings.map(|settings| (settings.photos.within_m, settings.photos.within));
    let placed = photos.clone().with(&reach, |photo, &(within_m, within)| {
        Some((around(photo.place?, within_m), (photo.clone(), within_m, within)))
    });
    let graded = graded.key_by(|((_, _, _, place, _), _)| place.bounds());
    let near = overlapping(placed, graded, |(photo, within_m, within), (sample, class)| {
        let (sample_id, time, _, place, _) = sample;
        let is_timely = time.zip(photo.time).is_none_or(|(a, b)| a.distance(b) <= *within);
        let metres = real(photo.place?.distance_m(*place));
        let label = (metres, sample_id.clone(), *time, *class);
        (is_timely && metres <= *within_m).then(|| (photo.clone(), label))
    });

    let photos = fields.at(photos, |photo| photo.place);
    let photos = photos.map(|(photo, field)| (photo, field.map(|field| field.field_id)));
    let labelled = photos.cogroup(near, |photo, field_id, near| {
        let label = near.first().map(|(_, name, _, class)| (CLASSES[*class].into(), name.clone()));
        Some(PlacedPhoto { photo: photo.clone(), field_id: (*field_id.first()?).clone(), label })
    });
    labelled.values()
}
