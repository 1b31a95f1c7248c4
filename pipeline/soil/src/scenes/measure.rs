//! Measuring scenes: over every field, and at the place of every topsoil sample.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use geo::MultiPolygon;
use soilflow_engine::{Collection, Graph, Progress, Task, Wanted, Workshop};
use soilflow_geodata::{Area, Cutout, Scene};
use soilflow_places::{Fields, overlapping};
use soilflow_records::{
    Analyte, Censored, DepthRange, Digest, LocatedSample, LonLat, Patch, Place, Real, Shared, Time,
    bounds_of, real, record,
};
use soilflow_spectra::Features;
use soilflow_tables::Spectrum;

use super::{Ndvi, Scenes, SoilFinder, with_access};
use crate::ground::Ground;

/// How far in time a scene may be from a sample and still show the soil that was sampled.
pub(crate) const NEAR_IN_DAYS: u64 = 45;
/// Raise this when an area would be measured otherwise, so that stored scenes are measured again.
const RULES: u32 = 2;
/// With less of a field bare than this, what shows is tracks and headlands, and says little of the rest.
const LEAST_BARE_SHARE_OF_FIELD: f64 = 0.2;
/// A sample must lie in bare soil, not beside it.
const LEAST_BARE_SHARE_AT_SAMPLE: f64 = 0.5;
/// The bands show only thick cloud. With more of that, its thin rim and its shadow lie on the rest.
const MOST_UNMASKED_CLOUD: f64 = 0.1;

record! {
    /// Finds the bare soil in part of a scene, and stores its features.
    pub struct Measure {
        scene: Shared<Scene>,
        part: Part,
    }

    enum Part {
        /// A field or a zone.
        Within(Shared<MultiPolygon>),
        /// The pixels at a sample.
        Around(LonLat),
    }

    /// What an area shows.
    pub struct Measured {
        /// How many pixels have data and are free of cloud.
        pub clear_pixels: usize,
        /// Their mean.
        pub clear_reflectance: Option<Arc<[Real]>>,
        /// How many of them are bare soil.
        pub bare_pixels: usize,
        /// Their mean.
        pub bare_reflectance: Option<Arc<[Real]>>,
        /// Their stored features, if they are enough to stand for the area.
        pub features: Option<Digest>,
        /// How green it is, if the scene's bands tell.
        #[serde(default)]
        pub ndvi: Option<Ndvi>,
        /// The version of the rules that it was measured by. Format 1 had none.
        #[serde(default)]
        pub rules: u32,
    }

    /// The bare soil that a scene shows in an area.
    #[derive(Copy)]
    pub(crate) enum BareSoil {
        /// It is still to be measured.
        Pending,
        /// Its stored features.
        Found(Digest),
    }

    /// One sample, with all that the lab found in it.
    pub(crate) struct Core {
        pub sample_id: String,
        pub time: Option<Time>,
        pub depth: Option<DepthRange>,
        pub place: Place,
        pub field_id: Option<Arc<str>>,
        pub results: Vec<(Analyte, Option<Real>, Option<Censored>)>,
    }
}

/// A scene, and a field of which it shows, or may yet show, bare soil.
pub(crate) type FieldInScene = (Shared<Scene>, (Arc<str>, BareSoil));
/// The same for a sample.
pub(crate) type SampleInScene = (Arc<Core>, Shared<Scene>, BareSoil);

impl Part {
    fn digest(&self) -> Digest {
        match self {
            Part::Within(outline) => outline.digest(),
            Part::Around(place) => Digest::of(place),
        }
    }

    fn wanted_in(self, scene: &Shared<Scene>) -> Wanted<Measure> {
        let slot = Digest::of(&("measure", &scene.scene_id, self.digest()));
        Wanted::new(slot, Measure { scene: scene.clone(), part: self })
    }
}

/// What earlier rules made of an area serves until it is measured again, so that no alert lapses.
fn measured(progress: &Progress<Option<Measured>>) -> Option<&Measured> {
    let measured = progress.outcome()?.as_ref()?;
    (progress.is_done() || measured.rules < RULES).then_some(measured)
}

fn bare_soil(progress: &Progress<Option<Measured>>) -> Option<BareSoil> {
    let found = measured(progress).and_then(|measured| measured.features.map(BareSoil::Found));
    found.or((!progress.is_done()).then_some(BareSoil::Pending))
}

/// Measures each field in each scene, for the tables `spectra` and `field_ndvi`.
pub(crate) fn measure_fields<'s>(
    graph: &Graph<'s>,
    scenes: &Scenes<'s>,
    fields: &Fields<'s>,
) -> Collection<'s, FieldInScene> {
    let pairs = fields.meeting(scenes.masked.clone(), |scene| scene.bounds);
    let progress = graph.request(pairs.map(|(scene, field)| {
        (Part::Within(field.boundary).wanted_in(&scene), (scene, field.field_id))
    }));
    graph.table(progress.clone().flat_map(|((scene, field_id), progress)| {
        let measured = measured(&progress)?;
        Some(Spectrum {
            field_id,
            scene_id: scene.scene_id.clone(),
            time: scene.time,
            clear_pixels: measured.clear_pixels as i64,
            bare_pixels: measured.bare_pixels as i64,
            clear_reflectance: measured.clear_reflectance.clone(),
            bare_reflectance: measured.bare_reflectance.clone(),
        })
    }));
    graph.table(progress.clone().flat_map(|((scene, field_id), progress)| {
        Some(measured(&progress)?.ndvi?.row(field_id, &scene))
    }));
    progress
        .flat_map(|((scene, field_id), progress)| Some((scene, (field_id, bare_soil(&progress)?))))
}

/// Measures each topsoil sample's ground in each scene near its date.
pub(crate) fn measure_samples<'s>(
    graph: &Graph<'s>,
    scenes: &Scenes<'s>,
    samples: Collection<'s, LocatedSample>,
    grounds: Collection<'s, (Arc<str>, Ground)>,
) -> Collection<'s, SampleInScene> {
    let topsoil = samples.filter(|located| located.sample.is_topsoil());
    let results = topsoil.map(|LocatedSample { sample, field_id }| {
        let result = (sample.analyte(), sample.value, sample.censored);
        ((sample.sample_id, sample.time, sample.depth, sample.place, field_id), result)
    });
    let cores = results.group(|_, results| [results.iter().copied().cloned().collect::<Vec<_>>()]);
    let cores = cores.map(|((sample_id, time, depth, place, field_id), results)| {
        Arc::new(Core { sample_id, time, depth, place, field_id, results })
    });
    let spots = cores.clone().flat_map(|core| {
        let place = core.place.point()?;
        Some((place.bounds(), (core, Part::Around(place))))
    });
    let composites = cores.filter(|core| core.place.point().is_none());
    let composites = composites.flat_map(|core| Some((core.field_id.clone()?, core)));
    let composites = composites.join(grounds, |_, core, ground| {
        let outline = match core.place {
            Place::Zone { .. } => ground.zones.get(&(core.time, core.place.clone())),
            _ => ground.boundary.as_ref(),
        }?;
        Some((bounds_of(outline), (core.clone(), Part::Within(outline.clone()))))
    });
    let scenes = scenes.masked.clone().key_by(|scene| scene.bounds);
    let wanted = overlapping(spots.concat(composites), scenes, |(core, part), scene| {
        let near = Duration::from_hours(NEAR_IN_DAYS * 24);
        let is_near = core.time.is_none_or(|time| time.distance(scene.time) <= near);
        is_near.then(|| (part.clone().wanted_in(scene), (core.clone(), scene.clone())))
    });
    let progress = graph.request(wanted);
    progress.flat_map(|((core, scene), progress)| Some((core, scene, bare_soil(&progress)?)))
}

impl Task for Measure {
    /// `None` if the area misses the scene.
    type Outcome = Option<Measured>;

    const STORED_AS: &'static str = "measured";
    const DOING: &'static str = "Measuring areas";
    const DONE: &'static str = "areas measured";
    const PRIORITY: u8 = 10;

    fn inputs(&self) -> Digest {
        Digest::of(&(RULES, self.scene.digest(), self.part.digest()))
    }

    fn run(&self, workshop: &Workshop) -> Result<Option<Measured>> {
        let (area, least_share) = match &self.part {
            Part::Within(outline) => (Area::Field((**outline).clone()), LEAST_BARE_SHARE_OF_FIELD),
            Part::Around(place) => (Area::Around(*place), LEAST_BARE_SHARE_AT_SAMPLE),
        };
        let cutout =
            with_access(workshop, |access| soilflow_geodata::read(&self.scene, &area, access))?;
        let Some(mut cutout) = cutout else { return Ok(None) };

        let finder = SoilFinder::new(&self.scene, workshop.blobs)?;
        let seen = cutout.patch.usable.iter().filter(|usable| **usable).count();
        finder.keep_clear(&mut cutout.patch)?;
        let (clear, clear_reflectance) = mean(&cutout.patch);
        let is_overcast = (seen - clear) as f64 > MOST_UNMASKED_CLOUD * seen as f64;
        let ndvi = Ndvi::of(&self.scene, &cutout, is_overcast);

        let Cutout { mut patch, inside, stride, share_in_scene } = cutout;
        finder.keep_bare(&mut patch)?;
        let (bare, bare_reflectance) = mean(&patch);
        let is_enough = bare as f64 * share_in_scene >= least_share * inside as f64 && !is_overcast;
        let features = is_enough.then(|| Features::of(&self.scene.bands, &patch)).flatten();
        Ok(Some(Measured {
            clear_pixels: clear * stride * stride,
            clear_reflectance,
            bare_pixels: bare * stride * stride,
            bare_reflectance,
            features: features
                .map(|features| workshop.blobs.put(postcard::to_stdvec(&features)?))
                .transpose()?,
            ndvi,
            rules: RULES,
        }))
    }

    fn blame(&self) -> Option<(String, &'static str)> {
        Some((self.scene.scene_id.clone(), "scene"))
    }

    fn blobs(outcome: &Option<Measured>) -> Vec<Digest> {
        outcome.iter().filter_map(|measured| measured.features).collect()
    }
}

/// How many pixels are usable, and their mean spectrum to six decimals.
fn mean(patch: &Patch) -> (usize, Option<Arc<[Real]>>) {
    let (mut runs, mut end) = (Vec::new(), 0);
    for run in patch.usable.chunk_by(|a, b| a == b) {
        end += run.len();
        runs.extend(run[0].then_some(end - run.len()..end));
    }
    let count = runs.iter().map(|run| run.len()).sum();
    let band_mean = |band: &[f32]| {
        // Several sums, so that the additions do not wait for each other.
        let mut sums = [0.0; 8];
        for values in runs.iter().flat_map(|run| band[run.clone()].chunks(8)) {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += f64::from(*value));
        }
        real((sums.iter().sum::<f64>() / count as f64 * 1e6).round() / 1e6)
    };
    (count, (count > 0).then(|| patch.reflectance.chunks(end).map(band_mean).collect()))
}
