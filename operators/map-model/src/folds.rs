//! Which samples are held out together, at both levels of the cross-validation.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::SliceRandom;
use rstar::RTree;
use rstar::primitives::GeomWithData;
use soilflow_geostat::Point;
use soilflow_soil_model::MIN_GROUPS;

use crate::survey::Sample;
use crate::{FitError, quantile, seeded};

pub(crate) const FOLDS: usize = 5;
/// With this many folds, each one's inner folds are the others. Every inner fit then serves twice.
const SHARED_FOLDS: std::ops::RangeInclusive<usize> = 4..=6;
/// Samples are subsamples of one spot if they are closer than a tenth of the usual distance to
/// the eighth neighbour: about a sixth of the spacing.
const SPOT: (f64, usize) = (0.1, 8);
/// The fewest independent samples that can be split again into inner folds.
const MIN_SEEN: usize = 8;

/// Indices into the samples.
#[derive(Clone, Debug)]
pub(crate) struct Split {
    pub seen: Vec<usize>,
    pub unseen: Vec<usize>,
}

pub(crate) struct Folds {
    /// Per sample: the set of those that would give it away.
    pub groups: Vec<usize>,
    /// Each outer split, with the splits of the samples that it sees. Without spectra nothing is chosen, and there are none.
    pub outer: Vec<(Split, Vec<Split>)>,
}

impl Folds {
    /// Random folds, since a map is read between its samples. Subsamples of a spot share a fold.
    pub fn dealt(samples: &[Sample]) -> Result<Folds, FitError> {
        let groups = groups(samples, spot_radius_m(samples));
        let spots = BTreeSet::from_iter(&groups).len();
        if spots < MIN_GROUPS {
            return Err(FitError::Invalid(format!(
                "the samples huddle in {spots} spots, and a map needs {MIN_GROUPS} to be judged"
            )));
        }
        let folds = deal(&groups, FOLDS);
        Folds::nest(samples, groups, &folds)
    }

    /// The user's folds. A sample does not train for a fold that has its place or its spectrum.
    pub fn given(samples: &[Sample], folds: &[usize]) -> Result<Folds, FitError> {
        if BTreeSet::from_iter(folds).len() < 2 {
            return Err(FitError::Invalid("cross-validation needs at least two folds".into()));
        }
        Folds::nest(samples, groups(samples, 0.0), folds)
    }

    fn nest(samples: &[Sample], groups: Vec<usize>, folds: &[usize]) -> Result<Folds, FitError> {
        let splits = splits(&(0..groups.len()).collect::<Vec<_>>(), folds, &groups);
        let shared = SHARED_FOLDS.contains(&splits.len());
        let has_spectra = samples.iter().any(|sample| sample.spectrum.is_some());
        let nest = |split: Split| {
            let count = |rows: &[usize]| BTreeSet::from_iter(pick(&groups, rows)).len();
            if count(&split.seen) < MIN_SEEN {
                return Err(FitError::Invalid(format!(
                    "without fold {}, {} samples are left that differ in place and spectrum, and \
                     a fit needs {MIN_SEEN}",
                    folds[split.unseen[0]],
                    count(&split.seen)
                )));
            }
            if !has_spectra {
                return Ok((split, Vec::new()));
            }
            let mut inner = self::splits(&split.seen, &pick(folds, &split.seen), &groups);
            if !shared || inner.iter().any(|inner| 2 * count(&inner.seen) < count(&split.seen)) {
                inner =
                    self::splits(&split.seen, &deal(&pick(&groups, &split.seen), FOLDS), &groups);
            }
            Ok((split, inner))
        };
        let outer = splits.into_iter().map(nest).collect::<Result<_, _>>()?;
        Ok(Folds { groups, outer })
    }
}

pub(crate) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

/// A fold for each entry, the same for all of one group.
pub(crate) fn deal(groups: &[usize], count: usize) -> Vec<usize> {
    let mut distinct = Vec::from_iter(BTreeSet::from_iter(groups));
    distinct.shuffle(&mut seeded());
    let folds: BTreeMap<&usize, usize> = distinct.into_iter().zip((0..count).cycle()).collect();
    groups.iter().map(|group| folds[group]).collect()
}

/// `folds` has an entry for each of `rows`, and `groups` one for every sample.
fn splits(rows: &[usize], folds: &[usize], groups: &[usize]) -> Vec<Split> {
    let split = |fold: &usize| {
        let unseen: Vec<usize> =
            rows.iter().zip(folds).filter(|(_, f)| *f == fold).map(|(&row, _)| row).collect();
        let held = BTreeSet::from_iter(pick(groups, &unseen));
        let seen = rows.iter().copied().filter(|&row| !held.contains(&groups[row])).collect();
        Split { seen, unseen }
    };
    BTreeSet::from_iter(folds).into_iter().map(split).collect()
}

/// Names each sample's group after its first member. Such a leader takes in those within the
/// radius, so that a dense transect does not become one chain; one spectrum joins two groups.
fn groups(samples: &[Sample], radius_m: f64) -> Vec<usize> {
    let (mut leaders, mut groups) = (RTree::<GeomWithData<Point, usize>>::new(), Vec::new());
    let mut by_spectrum = BTreeMap::<Vec<u32>, usize>::new();
    for (at, sample) in samples.iter().enumerate() {
        groups.push(at);
        if let Some(point) = sample.point {
            match leaders.locate_within_distance(point, radius_m * radius_m).map(|l| l.data).min() {
                Some(leader) => groups[at] = groups[leader],
                None => leaders.insert(GeomWithData::new(point, at)),
            }
        }
        if let Some(spectrum) = &sample.spectrum {
            let bits = spectrum.reflectance.iter().map(|value| value.to_bits()).collect();
            let (own, twin) = (groups[at], groups[*by_spectrum.entry(bits).or_insert(at)]);
            if own != twin {
                groups.iter_mut().filter(|g| **g == own.max(twin)).for_each(|g| *g = own.min(twin));
            }
        }
    }
    groups
}

fn spot_radius_m(samples: &[Sample]) -> f64 {
    SPOT.0 * quantile(gaps_m(samples.iter(), SPOT.1), 0.5)
}

/// For each distinct point, the distance to its neighbour of this rank, counted from 1.
pub(crate) fn gaps_m<'a>(samples: impl Iterator<Item = &'a Sample>, rank: usize) -> Vec<f64> {
    let mut points: Vec<Point> = samples.filter_map(|sample| sample.point).collect();
    points.dedup();
    let tree = RTree::bulk_load(points.clone());
    let gap = |point| Some(tree.nearest_neighbor_iter_with_distance_2(point).nth(rank)?.1.sqrt());
    points.iter().filter_map(gap).collect()
}
