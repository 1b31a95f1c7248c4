//! Ordinary kriging from the nearest samples.

use std::sync::OnceLock;

use rstar::primitives::GeomWithData;
use serde::{Deserialize, Serialize};

use crate::cholesky::Cholesky;
use crate::neighbours::{Neighbour, Neighbours, Tree};
use crate::plane::squared_distance;
use crate::variogram::Stretch;
use crate::{Point, Variogram, likelihood};

/// The samples behind each estimate. Those further away are screened by them.
pub const NEIGHBOURS: usize = 24;

/// No coordinate or measurement is this large, and the squares of far larger ones overflow.
const LARGEST: f64 = 1e30;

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
        Cursor { kriging: self, stretch, neighbours: Neighbours::among(tree), system: None }
    }
}

/// Predicts at one point after another. It is quickest where each is near the last, as in a
/// raster's rows, because points with the same neighbours share one factorised system.
pub struct Cursor<'a> {
    kriging: &'a Kriging,
    stretch: Stretch,
    neighbours: Neighbours<'a>,
    system: Option<System>,
}

impl Cursor<'_> {
    /// The prediction at a point; all NaN if the point is not finite.
    pub fn at(&mut self, point: Point) -> Kriged {
        if !point.iter().all(|coordinate| coordinate.abs() < LARGEST) {
            return Kriged { mean: f64::NAN, variance: f64::NAN, nearest_m: f64::NAN };
        }
        let Kriging { variogram, points, .. } = self.kriging;
        self.neighbours.move_to(self.stretch.apply(point));
        let nearest = self.neighbours.nearest();
        self.system.take_if(|system| !system.members.iter().eq(nearest.iter().map(|n| &n.index)));
        let system = self.system.get_or_insert_with(|| System::of(self.kriging, nearest));

        // Ordinary kriging is simple kriging about the generalised least-squares mean, plus the
        // variance of that mean (Cressie 1993, section 3.4).
        let correlations = nearest.iter().map(|n| variogram.correlation(n.squared_distance.sqrt()));
        let weights = system.factor.whiten(correlations);
        let unexplained = 1.0 - dot(&weights, &weights);
        let of_mean = (1.0 - dot(&weights, &system.ones)).powi(2) / system.precision;
        let squared_m = nearest.iter().map(|n| squared_distance(points[n.index], point));
        Kriged {
            mean: system.mean + dot(&weights, &system.offsets),
            variance: variogram.sill * (unexplained + of_mean).max(0.0),
            nearest_m: squared_m.fold(f64::INFINITY, f64::min).sqrt(),
        }
    }
}

/// All that depends on the neighbours alone. Its vectors are whitened by the factor.
struct System {
    members: Vec<usize>,
    factor: Cholesky<NEIGHBOURS>,
    ones: [f64; NEIGHBOURS],
    offsets: [f64; NEIGHBOURS],
    mean: f64,
    precision: f64,
}

impl System {
    fn of(kriging: &Kriging, neighbours: &[Neighbour]) -> System {
        let (members, points): (Vec<usize>, Vec<Point>) =
            neighbours.iter().map(|neighbour| (neighbour.index, neighbour.point)).unzip();
        let factor = Cholesky::of(&kriging.variogram, &points);
        let level = kriging.values[members[0]];
        let ones = factor.whiten(std::iter::repeat(1.0));
        let values = factor.whiten(members.iter().map(|&index| kriging.values[index] - level));
        let precision = dot(&ones, &ones);
        let shift = dot(&ones, &values) / precision;
        let offsets = std::array::from_fn(|i| values[i] - shift * ones[i]);
        System { members, factor, ones, offsets, mean: level + shift, precision }
    }
}

fn dot(a: &[f64; NEIGHBOURS], b: &[f64; NEIGHBOURS]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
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
