//! Which rows must be held out together, so that held-out error is what a new field will see.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_numeric::{DisjointSets, squared_distance};
use soilflow_records::{LonLat, Target};

use crate::components::Components;
use crate::{MIN_GROUPS, MIN_SAMPLES, TrainError, Training};

/// Spectra this close, as a share of their typical spread, are one measurement given twice.
const SAME_SPECTRUM: f32 = 0.005;
/// Rows with equal lab values are scans of one sample if they are this much closer to each other
/// than to any other row.
const REPLICATE_GAP: f32 = 0.7;
/// Samples that have places are held out in this many compact areas.
const AREAS: usize = 30;
/// Folds in an evaluation, and inside a fit.
pub(crate) const FOLDS: usize = 5;

/// One row of a training set, and the ever larger sets of rows that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Row {
    pub index: usize,
    /// Rows that share a group, a place or a spectrum.
    pub group: usize,
    /// What is held out at once: a group, or with places an area of neighbouring groups.
    pub block: usize,
}

/// A fold from 0 to 4 for each row. Repeats of a sample share a fold, and so do neighbours where
/// places are known. Otherwise the rows take the folds in turn.
pub fn default_folds(training: &Training) -> Vec<usize> {
    let indices: Vec<usize> = (0..training.features.len()).collect();
    match training.check().and_then(|()| arrange(training, &indices)) {
        Ok(rows) => deal(&rows, FOLDS),
        // Evaluation will say what is wrong with the training set.
        Err(_) => indices.iter().map(|row| row % FOLDS).collect(),
    }
}

/// Deals the blocks into folds in turn, and gives each row's fold.
pub(crate) fn deal(rows: &[Row], folds: usize) -> Vec<usize> {
    ranks(rows.iter().map(|row| row.block)).iter().map(|block| block % folds).collect()
}

/// Numbers the distinct keys from 0 in their order, and gives each key's number.
pub(crate) fn ranks<K: Ord + Clone>(keys: impl IntoIterator<Item = K>) -> Vec<usize> {
    let keys: Vec<K> = keys.into_iter().collect();
    let numbers: BTreeMap<&K, usize> = BTreeSet::from_iter(&keys).into_iter().zip(0..).collect();
    keys.iter().map(|key| numbers[key]).collect()
}

/// The positions that hold each distinct key, by rising key.
pub(crate) fn gather<K: Ord>(keys: impl IntoIterator<Item = K>) -> Vec<Vec<usize>> {
    let mut positions = BTreeMap::<K, Vec<usize>>::new();
    for (position, key) in keys.into_iter().enumerate() {
        positions.entry(key).or_default().push(position);
    }
    positions.into_values().collect()
}

/// Finds the groups and blocks among some rows, looking at no other.
pub(crate) fn arrange(training: &Training, indices: &[usize]) -> Result<Vec<Row>, TrainError> {
    let groups = groups(training, indices, true)?;
    let mut blocks = groups.clone();
    if let Some(places) = &training.places {
        let members = gather(&groups);
        let mut sites: Vec<(usize, LonLat)> =
            members.iter().map(|rows| places[indices[rows[0]]]).enumerate().collect();
        let mut area_of = vec![0; sites.len()];
        divide(&mut sites, 0..AREAS, &mut area_of);
        let areas: Vec<usize> = groups.iter().map(|&group| area_of[group]).collect();
        // A target that was measured in one corner only is judged within that corner.
        let spread = |target: &Target| {
            let measured = indices.iter().zip(&areas).filter(|(i, _)| target.values[**i].is_some());
            BTreeSet::from_iter(measured.map(|(_, area)| area)).len() >= MIN_GROUPS
        };
        if training.targets.iter().all(spread) {
            blocks = areas;
        }
    }
    // Blocks with the same targets are numbered in a run, so that dealing spreads each target.
    let mut keys = vec![Default::default(); indices.len()];
    for (block, members) in gather(&blocks).iter().enumerate() {
        let lacks = |t: &Target| members.iter().all(|&at| t.values[indices[at]].is_none());
        let lacking: Vec<bool> = training.targets.iter().map(lacks).collect();
        members.iter().for_each(|&at| keys[at] = (lacking.clone(), block));
    }
    let rows = indices.iter().zip(groups).zip(ranks(keys));
    Ok(rows.map(|((&index, group), block)| Row { index, group, block }).collect())
}

/// Arranges those of the rows that have a lab value, if they are enough to train on.
pub(crate) fn arrange_for_training(
    training: &Training,
    indices: &[usize],
) -> Result<Vec<Row>, TrainError> {
    let labelled = |&row: &usize| training.targets.iter().any(|t| t.values[row].is_some());
    let indices: Vec<usize> = indices.iter().copied().filter(labelled).collect();
    let rows = arrange(training, &indices)?;
    check_enough(training, &rows)?;
    Ok(rows)
}

/// Checks that every target has enough independent samples among these rows.
pub(crate) fn check_enough(training: &Training, rows: &[Row]) -> Result<(), TrainError> {
    for Target { name, values } in &training.targets {
        let measured = || rows.iter().filter(|row| values[row.index].is_some());
        let place = |row: &Row| training.places.as_ref().map(|places| places[row.index]);
        let sample = |row: &Row| (row.group, place(row), lab_values(training, row.index));
        let samples = BTreeSet::from_iter(measured().map(sample)).len();
        let groups = BTreeSet::from_iter(measured().map(|row| row.group)).len();
        let target = name.clone();
        if samples < MIN_SAMPLES {
            return Err(TrainError::TooFewSamples { target, samples });
        }
        if groups < MIN_GROUPS {
            return Err(TrainError::TooFewGroups { target, groups });
        }
        if measured().zip(measured().skip(1)).all(|(a, b)| values[a.index] == values[b.index]) {
            return Err(TrainError::Constant { target });
        }
    }
    Ok(())
}

/// Numbers the sets of rows that are linked by a group, a place or a spectrum; and, if
/// `by_lab_values`, by looking like replicate scans of one sample.
pub(crate) fn groups(
    training: &Training,
    indices: &[usize],
    by_lab_values: bool,
) -> Result<Vec<usize>, TrainError> {
    if indices.is_empty() {
        return Ok(Vec::new());
    }
    let mut links = DisjointSets::new(indices.len());
    let mut join_all = |sets: Vec<Vec<usize>>| {
        sets.iter().flat_map(|set| set.windows(2)).for_each(|pair| links.join(pair[0], pair[1]));
    };
    if let Some(groups) = &training.groups {
        join_all(gather(indices.iter().map(|&row| groups[row])));
    }
    if let Some(places) = &training.places {
        join_all(gather(indices.iter().map(|&row| places[row])));
    }

    let spectra: Vec<&[f32]> = indices.iter().map(|&row| &*training.features[row].mean).collect();
    let components = Components::of(&spectra)?;
    let plain = components.whitening(0.0);
    let point = |spectrum: &&[f32]| {
        let projection = components.project(spectrum);
        projection.scores(&plain).chain([projection.residual(&plain) as f32]).collect()
    };
    let points: Vec<Vec<f32>> = spectra.iter().map(point).collect();
    // Many rows in few bands come close by chance: n points lie about n^(-1/bands) apart.
    let crowding = (indices.len() as f32).powf(-1.0 / components.count() as f32);
    let same = SAME_SPECTRUM.min(0.05 * crowding).powi(2);
    let labels = ranks(indices.iter().map(|&row| lab_values(training, row)));
    for (row, point) in points.iter().enumerate() {
        let distances: Vec<f32> = points.iter().map(|p| squared_distance(point, p)).collect();
        let strangers = distances.iter().zip(&labels).filter(|(_, label)| **label != labels[row]);
        let stranger = strangers.map(|(&distance, _)| distance).reduce(f32::min);
        let replicate = stranger.filter(|_| by_lab_values).unwrap_or(0.0) * REPLICATE_GAP.powi(2);
        for (other, &distance) in distances.iter().enumerate() {
            if distance <= same.max(replicate) {
                links.join(row, other);
            }
        }
    }
    Ok(ranks(links.firsts()))
}

fn lab_values(training: &Training, row: usize) -> Vec<Option<u64>> {
    training.targets.iter().map(|target| target.values[row].map(f64::to_bits)).collect()
}

/// Cuts the sites across their longer extent, again and again, into areas of equal count.
fn divide(sites: &mut [(usize, LonLat)], areas: std::ops::Range<usize>, area_of: &mut [usize]) {
    if areas.len() == 1 || sites.len() <= 1 {
        return sites.iter().for_each(|&(site, _)| area_of[site] = areas.start);
    }
    let extent = |along: fn(&LonLat) -> f64| {
        let values = || sites.iter().map(|(_, place)| along(place));
        values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
    };
    let wide = extent(|p| p.lon.0) * sites[0].1.lat.to_radians().cos() > extent(|p| p.lat.0);
    sites.sort_by_key(|(_, p)| if wide { (p.lon, p.lat) } else { (p.lat, p.lon) });
    let half = areas.len() / 2;
    let (first, second) = sites.split_at_mut((sites.len() * half / areas.len()).max(1));
    divide(first, areas.start..areas.start + half, area_of);
    divide(second, areas.start + half..areas.end, area_of);
}
