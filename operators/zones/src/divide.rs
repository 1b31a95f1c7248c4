//! From a field's features to its numbered zones.

use rayon::prelude::*;
use soilflow_records::{Clustering, Fusion, Grid, ZoneRecipe, ZoneSource};

use crate::fusion::{Fused, SAMPLE_CELLS};
use crate::pattern::has_pattern;
use crate::raster::{gather, scatter};
use crate::roles::default_weight;
use crate::slivers::{close_gaps, merge_narrow, merge_small};
use crate::statistics::spread_sample;
use crate::{Clusters, Features, Sources, column, silhouette, zone_means};

/// Soil4Climate's kernel: two cells of 3 m, cut off at 18 m.
const SMOOTHING_M: f64 = 6.0;
const MIN_AREA_M2: f64 = 1000.0;
/// The narrowest common spreader.
const MIN_WIDTH_M: f64 = 12.0;
/// The most zones that the silhouette may choose.
const MOST_CHOSEN: usize = 6;
const SILHOUETTE_CELLS: usize = 1000;
/// A source that covers less of the field than this gives way to those that cover more.
const LEAST_COVER: f64 = 0.2;
/// A source that covers this much of the field counts as covering it.
const FULL_COVER: f64 = 0.9;
/// Zones are numbered by the first of these that tells them all apart.
const ORDER: [&str; 8] = [
    "eca_shallow",
    "eca_deep",
    "elevation",
    "ndvi_clear",
    "drone_ndvi",
    "clay",
    "relative_yield",
    "bi",
];

/// Why a field cannot be divided.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ZoneError {
    /// No source has a value in the field. It holds the sources' notes.
    #[error("no layer has a usable value inside the field{}", .0.iter().map(|note| format!("; {note}")).collect::<String>())]
    NoData(Vec<String>),
    /// The recipe leaves out every source that there is.
    #[error("[zones] gives a weight of 0 to every layer that the field has")]
    NoWeight,
}

/// A field's zones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Division {
    /// The zone of each cell inside the field, from 1. A cell that no layer speaks for has 0.
    pub labels: Vec<u8>,
    /// The sources that it rests on.
    pub sources: Vec<ZoneSource>,
    /// What a user should know of it.
    pub notes: Vec<String>,
}

type Weighted<'a> = (ZoneSource, &'a Features, f64);

/// Divides a field.
pub fn divide(grid: &Grid, sources: &Sources, recipe: &ZoneRecipe) -> Result<Division, ZoneError> {
    let is_allowed = |source: &ZoneSource| recipe.weights.get(source).is_none_or(|w| w.0 > 0.0);
    let allowed = sources.iter().filter(|(source, _)| is_allowed(source));
    let mut notes: Vec<String> = allowed.clone().flat_map(|(_, f)| f.notes.clone()).collect();
    let weight =
        |source: &ZoneSource| recipe.weights.get(source).map_or(default_weight(*source), |w| w.0);
    let offered: Vec<Weighted> = (allowed.filter(|(_, features)| !features.columns.is_empty()))
        .map(|(source, features)| (*source, features, weight(source)))
        .collect();
    if offered.is_empty() {
        let has_data = sources.values().any(|features| !features.columns.is_empty());
        return Err(if has_data { ZoneError::NoWeight } else { ZoneError::NoData(notes) });
    }
    let min_area_m2 = recipe.min_area_m2.map_or(MIN_AREA_M2, |area| area.0);
    let is_small = (grid.inside.len() as f64) * grid.lattice.cell_m.powi(2) < 2.0 * min_area_m2;
    let used = if is_small { Vec::new() } else { choose(grid, &offered, &mut notes) };
    if is_small {
        notes.push(format!("one zone: the field is too small for two of {min_area_m2:.0} m²"));
    } else if used.is_empty() {
        notes.push("one zone: the field is uniform, as far as its layers show".into());
    }

    let basis = if used.is_empty() { &offered } else { &used };
    let seen: Vec<u8> = covered(grid, basis).into_iter().map(u8::from).collect();
    let mut labels = scatter(grid, &seen, 0);
    if !used.is_empty() {
        cluster(grid, &used, recipe, &mut labels);
    }
    close_gaps(grid, &mut labels);
    merge_narrow(&grid.lattice, &mut labels, recipe.min_width_m.map_or(MIN_WIDTH_M, |m| m.0));
    merge_small(&grid.lattice, &mut labels, min_area_m2);
    let labels = numbered(gather(grid, &labels), sources);

    let count = usize::from(labels.iter().copied().max().unwrap_or(0));
    if !used.is_empty() && count < recipe.count.unwrap_or(2) {
        let zones = if count == 1 { "one zone".into() } else { format!("{count} zones") };
        notes.push(format!("{zones}: any other would be too small or narrow to drive"));
    }
    let unzoned = labels.iter().filter(|label| **label == 0).count();
    if unzoned > 0 {
        let percent = (100.0 * unzoned as f64 / labels.len() as f64).max(1.0);
        notes.push(format!("{percent:.0}% of the field has no zone: no layer in use covers it"));
    }
    Ok(Division { labels, sources: basis.iter().map(|source| source.0).collect(), notes })
}

/// For each cell inside the field, whether any of the sources has a value there.
fn covered(grid: &Grid, sources: &[Weighted]) -> Vec<bool> {
    let mut seen = vec![false; grid.inside.len()];
    for column in sources.iter().flat_map(|source| &source.1.columns) {
        seen.iter_mut().zip(&column.values).for_each(|(seen, value)| *seen |= value.is_finite());
    }
    seen
}

fn cover(grid: &Grid, sources: &[Weighted]) -> f64 {
    covered(grid, sources).iter().filter(|seen| **seen).count() as f64 / grid.inside.len() as f64
}

/// The sources that show a pattern over enough of the field, with weights that add up to one.
fn choose<'a>(grid: &Grid, offered: &[Weighted<'a>], notes: &mut Vec<String>) -> Vec<Weighted<'a>> {
    let covers: Vec<f64> = offered.iter().map(|&source| cover(grid, &[source])).collect();
    let least = LEAST_COVER * covers.iter().copied().fold(0.0, f64::max);
    let mut used = Vec::new();
    // Yield comes last, and stands in for the others where they fall short.
    for (&(source, features, weight), share) in offered.iter().zip(covers) {
        let percent = 100.0 * share;
        if weight == 0.0 && cover(grid, &used) >= FULL_COVER {
            continue;
        } else if share < least {
            notes.push(format!("the {source} layer, on {percent:.1}% of the field, was left out"));
        } else if !has_pattern(grid, features) {
            notes.push(format!("the {source} layer shows no pattern beyond noise"));
        } else {
            if share < FULL_COVER {
                notes.push(format!("the {source} layer covers only {percent:.0}% of the field"));
            }
            used.push((source, features, if weight > 0.0 { weight } else { 1.0 }));
        }
    }
    let total: f64 = used.iter().map(|source| source.2).sum();
    used.iter_mut().for_each(|source| source.2 /= total);
    used
}

/// Gives each cell that has a label its cluster, from 1.
fn cluster(grid: &Grid, used: &[Weighted], recipe: &ZoneRecipe, labels: &mut [u8]) {
    let cells: Vec<usize> = (0..labels.len()).filter(|&cell| labels[cell] > 0).collect();
    let smoothing_m = recipe.smoothing_m.map_or(SMOOTHING_M, |m| m.0);
    let fused =
        Fused::new(grid, &cells, used, recipe.fusion.unwrap_or(Fusion::Concat), smoothing_m);
    let sample = |most: usize| -> Vec<Vec<f64>> {
        spread_sample(cells.len(), most).into_iter().map(|at| fused.at(at)).collect()
    };
    let (points, judges) = (sample(SAMPLE_CELLS), sample(SILHOUETTE_CELLS));
    let counts = recipe.count.map_or(2..=MOST_CHOSEN, |count| count..=count);
    let fit = |count: usize| {
        let clusters = Clusters::fit(&points, count, recipe.method.unwrap_or(Clustering::Fcm));
        let labels: Vec<usize> = judges.iter().map(|point| clusters.label(point)).collect();
        (silhouette(&judges, &labels).max(-1.0), clusters)
    };
    let fits: Vec<(f64, Clusters)> = counts.into_par_iter().map(fit).collect();
    if let Some((_, best)) = fits.iter().min_by(|a, b| b.0.total_cmp(&a.0)) {
        let own = (0..cells.len()).into_par_iter().map(|at| best.label(&fused.at(at)) as u8 + 1);
        cells.iter().zip(own.collect::<Vec<_>>()).for_each(|(&cell, own)| labels[cell] = own);
    }
}

/// Numbers the zones from 1 without gaps: by [`ORDER`], or else from north to south.
fn numbered(labels: Vec<u8>, sources: &Sources) -> Vec<u8> {
    let mut zones = Vec::new();
    for &label in &labels {
        if label > 0 && !zones.contains(&label) {
            zones.push(label);
        }
    }
    for values in ORDER.iter().filter_map(|name| column(sources, name)) {
        let means = zone_means(&labels, values);
        let key = |zone: &u8| means[usize::from(*zone) - 1].0 as f32;
        let mut sorted = zones.clone();
        sorted.sort_by(|a, b| key(a).total_cmp(&key(b)));
        if sorted.windows(2).all(|pair| key(&pair[0]) < key(&pair[1])) {
            zones = sorted;
            break;
        }
    }
    let number = |label| zones.iter().position(|zone| *zone == label).map_or(0, |at| at as u8 + 1);
    labels.into_iter().map(number).collect()
}
