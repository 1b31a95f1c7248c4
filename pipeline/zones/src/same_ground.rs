//! Telling a corrected survey from another field's survey of the same name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use geo::{ConvexHull, Intersects, MultiPoint, Point, Rect};
use soilflow_engine::ClaimOf;
use soilflow_records::{Change, Field, Shared, Surface};
use soilflow_surveys::SurveyLayer;

use crate::Layers;

/// How many places stand for a layer's ground, at most.
const MOST_PLACES: usize = 1024;
/// A field with a smaller share of a layer's places was only grazed by it.
const GRAZED: f64 = 0.05;
/// About 10 m. It gives a single transect an area.
const MARGIN_DEGREES: f64 = 1e-4;
const METRES_A_DEGREE: f64 = 111_000.0;

/// The layer that each id last stood for.
#[derive(Default)]
pub(super) struct KnownLayers(Mutex<BTreeMap<String, Shared<SurveyLayer>>>);

impl KnownLayers {
    pub fn restore(&self, claims: Vec<ClaimOf<Layers>>) {
        let asserted = claims.into_iter().filter_map(|claim| match claim.change {
            Change::Assert { value, .. } => Some((claim.key, value)),
            Change::Withdraw | Change::Retract => None,
        });
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = asserted.collect();
    }

    /// Gives a layer the id of the one that it corrects, or else one of its own, such as
    /// `eca/survey.csv (2)`. `own` is the id that the very same file had before.
    pub fn name(
        &self,
        mut layer: SurveyLayer,
        own: Option<String>,
        fields: &[Field],
        archive: &Path,
    ) -> Shared<SurveyLayer> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let numbered = |number: usize| match number {
            1 => layer.layer_id.clone(),
            _ => format!("{} ({number})", layer.layer_id),
        };
        let ground = std::cell::LazyCell::new(|| Footprint::of(&layer, archive));
        let (mut namesakes, mut best) = (0, None);
        while let Some(old) = known.get(&numbered(namesakes + 1)).filter(|_| own.is_none()) {
            namesakes += 1;
            let likeness = match rectangle(old).intersects(&rectangle(&layer)) {
                true => ground.corrects(&Footprint::of(old, archive), fields),
                false => None,
            };
            if likeness.is_some_and(|own| best.is_none_or(|(most, _)| own > most)) {
                best = likeness.map(|own| (own, namesakes));
            }
        }
        drop(ground);
        let number = best.map_or(namesakes + 1, |(_, number)| number);
        let is_remapped = own.is_some();
        layer.layer_id = own.unwrap_or_else(|| numbered(number));
        // The stored record itself, with the hash that it was stored under, so that a file which
        // was only touched repeats it and stays retracted.
        let stored = known.get(&layer.layer_id).filter(|old| {
            old.has_data_of(&layer) && (!is_remapped || old.content == layer.content)
        });
        let named = stored.cloned().unwrap_or_else(|| Shared::new(layer));
        known.insert(named.layer_id.clone(), named.clone());
        named
    }
}

fn rectangle(layer: &SurveyLayer) -> Rect {
    let [west, south, east, north] = layer.bounds.map(|edge| edge.0);
    let margin = MARGIN_DEGREES;
    Rect::new((west - margin, south - margin), (east + margin, north + margin))
}

/// A surface's name, and its value at some places, in degrees.
type Sampled = (String, Vec<(Point, f64)>);

/// Some of the places where a layer has values.
pub(super) fn sample(layer: &SurveyLayer, archive: &Path) -> Option<Vec<Sampled>> {
    let around = rectangle(layer);
    let cell_m = around.width().max(around.height()) * METRES_A_DEGREE / 64.0;
    let coarse = soilflow_surveys::grid(&around.to_polygon().into(), cell_m).ok()?.lattice;
    // One stray point makes the coarse cells far wider than the field.
    let fine = coarse.refined(512, 0);
    let mut surfaces = Vec::new();
    for (name, surface) in layer.surfaces(archive, &coarse).ok()? {
        let (lattice, found): (_, Vec<(usize, f64)>) = match surface {
            Surface::Points(points) => {
                let cell = |(place, value): ([f64; 2], f64)| Some((fine.cell_at(place)?, value));
                (fine, points.into_iter().filter_map(cell).collect())
            }
            Surface::Raster(lattice, values) => {
                let values = values.into_iter().map(f64::from).enumerate();
                (lattice, values.filter(|(_, value)| value.is_finite()).collect())
            }
        };
        let some = found.iter().step_by(found.len() / MOST_PLACES + 1);
        let (cells, values): (Vec<u32>, Vec<f64>) =
            some.map(|(at, own)| (*at as u32, *own)).unzip();
        let places = soilflow_surveys::lon_lat(&lattice, &cells).ok()?.into_iter();
        surfaces
            .push((name, places.map(|own| Point::new(own.lon.0, own.lat.0)).zip(values).collect()));
    }
    Some(surfaces)
}

/// Places that are spread over the land that a layer shows.
struct Footprint(Vec<Point>);

impl Footprint {
    /// An orthomosaic or a soil map is taken to fill its bounds.
    fn of(layer: &SurveyLayer, archive: &Path) -> Footprint {
        let surfaces = sample(layer, archive).into_iter().flatten();
        let places: Vec<_> = surfaces.flat_map(|(_, own)| own).map(|(place, _)| place).collect();
        let around = rectangle(layer);
        let spread = |index: u32| {
            let [east, north] = [index % 32, index / 32].map(|step| (f64::from(step) + 0.5) / 32.0);
            Point::from(around.min()) + Point::new(east * around.width(), north * around.height())
        };
        Footprint(if places.is_empty() { (0..1024).map(spread).collect() } else { places })
    }

    fn share_in(&self, area: &impl Intersects<Point>) -> f64 {
        self.0.iter().filter(|place| area.intersects(place)).count() as f64 / self.0.len() as f64
    }

    fn share_on(&self, other: &Footprint) -> f64 {
        let corners = [(-1.0, -1.0), (-1.0, 1.0), (1.0, -1.0), (1.0, 1.0)];
        let around = |place: &Point| corners.map(|way| *place + Point::from(way) * MARGIN_DEGREES);
        self.share_in(&other.0.iter().flat_map(around).collect::<MultiPoint>().convex_hull())
    }

    fn fields<'a>(&self, fields: &'a [Field], least_share: f64) -> BTreeSet<&'a str> {
        let shown = fields.iter().filter(|field| self.share_in(&*field.boundary) > least_share);
        shown.map(|field| &*field.field_id).collect()
    }

    /// How well it stands in for an older layer. `None` if that has ground that would be lost.
    fn corrects(&self, old: &Footprint, fields: &[Field]) -> Option<f64> {
        let (old_fields, covered) = (old.fields(fields, GRAZED), old.share_on(self));
        // Half the share, so that a field on the verge of counting does not tip the choice.
        let keeps_its_fields = old_fields.is_subset(&self.fields(fields, GRAZED / 2.0));
        let is_trimmed = !old_fields.is_empty() && self.share_on(old) >= 0.5;
        (keeps_its_fields && (covered >= 0.5 || is_trimmed)).then_some(covered)
    }
}
