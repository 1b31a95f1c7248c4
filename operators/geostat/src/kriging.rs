//! Ordinary kriging from the nearest samples.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::OnceLock;

use rstar::primitives::GeomWithData;
use serde::{Deserialize, Serialize};

use crate::neighbours::{Neighbours, Tree};
use crate::system::{System, solve};
use crate::variogram::{LANES, Stretch};
use crate::{Point, Variogram, likelihood};

/// The samples behind each estimate. Those further away are screened by them.
pub const NEIGHBOURS: usize = 24;

/// No coordinate or measurement is this large, and the squares of far larger ones overflow.
const LARGEST: f64 = 1e30;

/// A cursor keeps this many systems, since the next row of a raster meets those of the last.
const KEPT_SYSTEMS: usize = 64;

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
}

impl Kriged {
    pub(crate) const UNKNOWN: Kriged =
        Kriged { mean: f64::NAN, variance: f64::NAN, nearest_m: f64::NAN };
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

    /// Starts a run of predictions. Each thread needs its own.
    pub fn cursor(&self) -> Cursor<'_> {
        let stretch = self.variogram.stretch();
        let tree = self.tree.get_or_init(|| {
            let entry = |(index, &point)| GeomWithData::new(stretch.apply(point), index);
            Tree::bulk_load(self.points.iter().enumerate().map(entry).collect())
        });
        let neighbours = Neighbours::among(tree);
        Cursor { kriging: self, stretch, neighbours, system: None, kept: BTreeMap::new() }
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
