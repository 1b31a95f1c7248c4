//! Ordinary kriging from the nearest samples.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::OnceLock;

use rstar::primitives::GeomWithData;
use serde::{Deserialize, Serialize};

use crate::neighbours::{Neighbours, Tree};
use crate::system::{System, solve};
use crate::variogram::{LANES, Stretch};
use crate::{Plausible, Point, Variogram, distance_m, likelihood};

/// The samples behind each estimate. Those further away are screened by them.
pub const NEIGHBOURS: usize = 24;

/// No coordinate or measurement is this large, and the squares of far larger ones overflow.
const LARGEST: f64 = 1e30;

/// A cursor keeps this many systems, since the next row of a raster meets those of the last.
const KEPT_SYSTEMS: usize = 64;

/// Each gap that is opened around a held-out sample is this many times as wide as the last.
const GAP_GROWTH: f64 = 1.8;

/// Why samples cannot be kriged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KrigingError {
    /// There is nothing to krige.
    #[error("kriging needs at least one sample")]
    NoSamples,
    /// The points and the values do not pair up.
    #[error("there are {0} points for {1} values")]
    Lengths(usize, usize),
    /// A sample, counted from 0, is not a measurement.
    #[error("sample {0} has a coordinate or value that is not a number, or is far too large")]
    NotFinite(usize),
    /// The variogram that was given is not one.
    #[error(
        "a variogram needs a range above 0, a sill of 0 or more, a nugget's share from 0 to 1 \
         and an anisotropy of 1 or more, all finite"
    )]
    Variogram,
}

/// Samples and their variogram. Samples at one point count as one, with their mean.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kriging {
    variogram: Variogram,
    points: Vec<Point>,
    values: Vec<f64>,
    #[serde(skip)]
    tree: OnceLock<Tree>,
}

/// What a new sample at some point would measure. The nugget counts as that sample's own noise,
/// so the surface has no spike at an old sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kriged {
    /// The best linear unbiased prediction.
    pub mean: f64,
    /// The variance of its error, nugget included.
    pub variance: f64,
    /// The distance to the closest of the samples used.
    pub nearest_m: f64,
    /// How much those samples vary, over what the variogram expects of them. The variance times
    /// this holds better where some land is patchier than the rest.
    pub roughness: f64,
}

/// A sample, kriged without itself and some of its neighbours.
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// How many samples were left out.
    pub hidden: usize,
    /// The prediction.
    pub kriged: Kriged,
    /// The samples behind it, by their position in [`Kriging::points`], with their weights.
    pub weights: Vec<(usize, f64)>,
}

impl Kriged {
    pub(crate) const UNKNOWN: Kriged =
        Kriged { mean: f64::NAN, variance: f64::NAN, nearest_m: f64::NAN, roughness: f64::NAN };
}

impl Kriging {
    /// Fits the variogram to the samples: its shape, nugget, range and, if significant, direction.
    pub fn fit(points: &[Point], values: &[f64]) -> Result<Kriging, KrigingError> {
        let (points, values) = merge(points, values)?;
        let variogram = likelihood::fit(&points, &values);
        Ok(Kriging { variogram, points, values, tree: OnceLock::new() })
    }

    /// Uses a known variogram.
    pub fn with(
        variogram: Variogram,
        points: &[Point],
        values: &[f64],
    ) -> Result<Kriging, KrigingError> {
        let valid = (1.0 / LARGEST..LARGEST).contains(&variogram.range_m)
            && (0.0..f64::INFINITY).contains(&variogram.sill)
            && (0.0..=1.0).contains(&variogram.nugget_share)
            && (1.0..LARGEST).contains(&variogram.anisotropy)
            && variogram.direction_rad.is_finite();
        if !valid {
            return Err(KrigingError::Variogram);
        }
        let (points, values) = merge(points, values)?;
        Ok(Kriging { variogram, points, values, tree: OnceLock::new() })
    }

    /// The variogram in use.
    pub fn variogram(&self) -> &Variogram {
        &self.variogram
    }

    /// The distinct points of the samples, in an order of their own.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The value at each of [`Kriging::points`].
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The variograms that the samples leave open, with the direction of the one in use.
    pub fn plausible(&self) -> Plausible {
        likelihood::plausible(&self.points, &self.values, self.variogram)
    }

    /// Starts a run of predictions. Each thread needs its own.
    pub fn cursor(&self) -> Cursor<'_> {
        let (stretch, neighbours) = (self.variogram.stretch(), Neighbours::among(self.tree()));
        Cursor { kriging: self, stretch, neighbours, system: None, kept: BTreeMap::new() }
    }

    /// Kriges one of [`Kriging::points`] from the others, and then across ever wider gaps, for as
    /// long as those hide no more than `most_hidden` samples.
    pub fn held_out(&self, sample: usize, most_hidden: usize) -> Vec<HeldOut> {
        let (stretch, point) = (self.variogram.stretch(), self.points[sample]);
        let near: Vec<(usize, f64)> = (self.tree().nearest_neighbor_iter(&stretch.apply(point)))
            .map(|near| (near.data, distance_m(point, self.points[near.data])))
            .take(most_hidden + NEIGHBOURS)
            .collect();
        // Gaps are round, as those between real samples are, whatever the variogram's direction.
        let mut distances_m: Vec<f64> = near.iter().map(|near| near.1).collect();
        distances_m.sort_by(f64::total_cmp);
        let (mut held_out, mut least_m) = (Vec::new(), 0.0);
        for (hidden, &gap_m) in distances_m.iter().enumerate().take(most_hidden + 1).skip(1) {
            if gap_m >= least_m {
                least_m = GAP_GROWTH * gap_m;
                let seen = near.iter().filter(|near| near.1 >= gap_m).map(|near| near.0);
                let members: &[usize] = &seen.take(NEIGHBOURS).collect::<Vec<_>>();
                let system =
                    System::of(self.variogram, stretch, (&self.points, &self.values), members);
                let weights = members.iter().copied().zip(system.weights(point)).collect();
                held_out.push(HeldOut { hidden, kriged: solve(&system, &[point])[0], weights });
            }
        }
        held_out
    }

    fn tree(&self) -> &Tree {
        self.tree.get_or_init(|| {
            let stretch = self.variogram.stretch();
            let entry = |(index, &point)| GeomWithData::new(stretch.apply(point), index);
            Tree::bulk_load(self.points.iter().enumerate().map(entry).collect())
        })
    }
}

/// Predicts at one point after another. It is quickest where each is near the last, as in a
/// raster's rows, because points with the same neighbours share one factorised system.
pub struct Cursor<'a> {
    kriging: &'a Kriging,
    stretch: Stretch,
    neighbours: Neighbours<'a>,
    system: Option<Rc<System>>,
    /// By their members.
    kept: BTreeMap<[usize; NEIGHBOURS], Rc<System>>,
}

impl Cursor<'_> {
    /// The prediction at a point; all NaN if the point is not finite.
    pub fn at(&mut self, point: Point) -> Kriged {
        self.at_each(&[point])[0]
    }

    /// What [`Cursor::at`] gives for each point, but quicker.
    pub fn at_each(&mut self, points: &[Point]) -> Vec<Kriged> {
        let mut kriged = Vec::with_capacity(points.len());
        for (at, &point) in points.iter().enumerate() {
            let is_finite = point.iter().all(|coordinate| coordinate.abs() < LARGEST);
            let has_new_neighbours =
                is_finite && self.neighbours.move_to(self.stretch.apply(point));
            if has_new_neighbours || !is_finite {
                self.predict(&points[kriged.len()..at], &mut kriged);
            }
            if has_new_neighbours {
                self.system = Some(self.system_of_neighbours());
            } else if !is_finite {
                kriged.push(Kriged::UNKNOWN);
            }
        }
        self.predict(&points[kriged.len()..], &mut kriged);
        kriged
    }

    /// The samples behind the prediction at a finite point, by their position in
    /// [`Kriging::points`], with their weights.
    pub fn weights(&mut self, point: Point) -> Vec<(usize, f64)> {
        if self.neighbours.move_to(self.stretch.apply(point)) {
            self.system = Some(self.system_of_neighbours());
        }
        let weights = self.system.iter().flat_map(|system| system.weights(point));
        self.neighbours.nearest().iter().map(|near| near.index).zip(weights).collect()
    }

    /// Adds the predictions at points that share the current system.
    fn predict(&self, points: &[Point], kriged: &mut Vec<Kriged>) {
        let Some(system) = &self.system else { return };
        for points in points.chunks(LANES) {
            if let [point] = points {
                kriged.extend(solve(system, &[*point]));
            } else {
                let mut padded = [points[0]; LANES];
                padded[..points.len()].copy_from_slice(points);
                kriged.extend(&solve(system, &padded)[..points.len()]);
            }
        }
    }

    fn system_of_neighbours(&mut self) -> Rc<System> {
        let (Kriging { variogram, points, values, .. }, mut members) =
            (self.kriging, [0; NEIGHBOURS]);
        let nearest = self.neighbours.nearest();
        members.iter_mut().zip(nearest).for_each(|(member, near)| *member = near.index);
        if self.kept.len() >= KEPT_SYSTEMS {
            self.kept.clear();
        }
        let make = || {
            Rc::new(System::of(
                *variogram,
                self.stretch,
                (points, values),
                &members[..nearest.len()],
            ))
        };
        Rc::clone(self.kept.entry(members).or_insert_with(make))
    }
}

/// Checks the samples, sorts them, and averages those at one point.
fn merge(points: &[Point], values: &[f64]) -> Result<(Vec<Point>, Vec<f64>), KrigingError> {
    if points.len() != values.len() {
        return Err(KrigingError::Lengths(points.len(), values.len()));
    }
    if points.is_empty() {
        return Err(KrigingError::NoSamples);
    }
    let mut samples: Vec<[f64; 3]> =
        points.iter().zip(values).map(|(p, &v)| [p[0], p[1], v]).collect();
    if let Some(at) = samples.iter().position(|s| !s.iter().all(|number| number.abs() < LARGEST)) {
        return Err(KrigingError::NotFinite(at));
    }
    samples.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    let average = |same: &[[f64; 3]]| {
        let [east, north, first] = same[0];
        ([east, north], first + same.iter().map(|s| s[2] - first).sum::<f64>() / same.len() as f64)
    };
    Ok(samples.chunk_by(|a, b| a[..2] == b[..2]).map(average).unzip())
}
