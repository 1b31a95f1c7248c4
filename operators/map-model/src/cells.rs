//! Reading a fitted map at many places at once.

use soilflow_geostat::Point;
use soilflow_records::{LonLat, Patch};

use crate::block::{Block, Scratch};
use crate::domain::Domain;
use crate::forecast::{Calibration, Forecast, Score};
use crate::lanes::LANES;
use crate::surface::{Spectral, Surface};
use crate::survey::on_earth;
use crate::{MapModel, mean};

/// A place at which a map is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    /// Where it is.
    pub place: LonLat,
    /// Which of the patch's pixels shows it, if there is a patch.
    pub pixel: usize,
    /// The limit that holds there.
    pub limit: Option<f64>,
}

/// What the map says of one place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// The expected lab value.
    pub estimate: f32,
    /// The low end of its 90% interval.
    pub low: f32,
    /// The high end.
    pub high: f32,
    /// The standard deviation of the estimates of the fold models.
    pub spread: f32,
    /// The probability of being over the limit: 0.95 for a limit at `low`, 0.05 for one at `high`.
    pub exceeds: Option<f32>,
    /// Whether it comes from its spectrum. If not, it is kriged.
    pub is_from_spectrum: bool,
}

/// One way to a cell's value, with the sites that it serves.
struct Route {
    calibration: Calibration,
    is_from_spectrum: bool,
    /// Positions among all sites.
    served: Vec<usize>,
    /// Per surface, the score at each of those.
    scores: Vec<Vec<Score>>,
}

impl MapModel {
    /// A cell for each site. It is quickest for neighbours in turn, as in a raster's rows.
    ///
    /// `bare_soil` is in the survey's bands. A site without a usable pixel there, or with one unlike
    /// the samples', is kriged if kriging alone is validated and a sample is within reach.
    /// Otherwise it is `None`.
    pub fn predict(&self, sites: &[Site], bare_soil: Option<&Patch>) -> Vec<Option<Cell>> {
        self.cells(sites, bare_soil, self.trusts_kriging)
    }

    /// Kriged cells within reach of a sample, even if the model is not validated. They then show no
    /// more than the local mean, and serve only to be summed up in a [`crate::Land`].
    pub fn krige(&self, sites: &[Site]) -> Vec<Option<Cell>> {
        self.cells(sites, None, true)
    }

    fn cells(&self, sites: &[Site], bare_soil: Option<&Patch>, kriges: bool) -> Vec<Option<Cell>> {
        let mut is_open: Vec<bool> =
            sites.iter().map(|site| self.plane.is_none() || on_earth(site.place)).collect();
        let mut cells = vec![None; sites.len()];
        if let Some(route) = bare_soil.and_then(|patch| self.by_spectra(sites, &is_open, patch)) {
            route.served.iter().for_each(|&at| is_open[at] = false);
            self.fill(&route, sites, &mut cells);
        }
        if kriges && let Some(route) = self.by_kriging(sites, &is_open) {
            self.fill(&route, sites, &mut cells);
        }
        cells
    }

    /// The map's own surface, then the folds'.
    fn surfaces(&self) -> impl Iterator<Item = &Surface> {
        std::iter::once(&self.surface).chain(&self.fold_surfaces)
    }

    /// Empty for a survey without places.
    fn points(&self, sites: &[Site], chosen: &[usize]) -> Vec<Point> {
        chosen.iter().filter_map(|&at| Some(self.plane?.project(sites[at].place))).collect()
    }

    fn by_spectra(&self, sites: &[Site], is_open: &[bool], patch: &Patch) -> Option<Route> {
        let (calibration, domain) = self.spectral.as_ref()?;
        let models: Vec<&Spectral> =
            self.surfaces().map(|surface| surface.spectral.as_ref()).collect::<Option<_>>()?;
        if patch.usable.len().checked_mul(self.window.sensor_bands)? != patch.reflectance.len() {
            return None;
        }
        let is_bare = |&at: &usize| is_open[at] && patch.usable.get(sites[at].pixel) == Some(&true);
        let bare = (0..sites.len()).filter(is_bare).map(|at| (at, sites[at].pixel));
        let (served, scores) = self.score(&models, domain, patch, &bare.collect::<Vec<_>>());
        let has_residuals = models.iter().any(|model| model.residuals.is_some());
        let points = if has_residuals { self.points(sites, &served) } else { Vec::new() };
        let correct = |(model, scores): (&&Spectral, Vec<f64>)| {
            let residuals = model.residuals.as_ref().map(|kriging| kriging.at_each(&points));
            let mut residuals = residuals.unwrap_or_default().into_iter();
            scores.into_iter().map(|score| model.corrected(score, residuals.next())).collect()
        };
        let scores = models.iter().zip(scores).map(correct).collect();
        Some(Route { calibration: *calibration, is_from_spectrum: true, served, scores })
    }

    /// Of some sites with their pixels, those that resemble the samples, and each model's scores there.
    fn score(
        &self,
        models: &[&Spectral],
        domain: &Domain,
        patch: &Patch,
        mut bare: &[(usize, usize)],
    ) -> (Vec<usize>, Vec<Vec<f64>>) {
        let scorers: Vec<_> = models.iter().map(|model| model.regression.scorer()).collect();
        let wanted = models.iter().flat_map(|model| model.regression.removed_bands());
        let (mut block, mut scratch) =
            (Block::new(&self.window, patch, wanted), Scratch::default());
        let (mut served, mut lanes) = (Vec::with_capacity(bare.len()), Vec::new());
        let mut scores: Vec<_> = models.iter().map(|_| Vec::with_capacity(bare.len())).collect();
        while let Some(&(_, first)) = bare.first() {
            let is_in_block = |(_, pixel): &&(usize, usize)| (first..first + LANES).contains(pixel);
            let members;
            (members, bare) = bare.split_at(bare.iter().take_while(is_in_block).count());
            let is_finite = block.load(first);
            let is_familiar = domain.contains(&block.log, &mut scratch);
            let mut live = [false; LANES];
            lanes.clear();
            for &(at, pixel) in members {
                let lane = pixel - first;
                if is_finite[lane] && is_familiar[lane] {
                    live[lane] = true;
                    lanes.push(lane);
                    served.push(at);
                }
            }
            if !lanes.is_empty() {
                block.remove_continuum(&live);
                for (scorer, scores) in scorers.iter().zip(&mut scores) {
                    let found = scorer.scores(&block, &mut scratch);
                    scores.extend(lanes.iter().map(|&lane| found[lane]));
                }
            }
        }
        (served, scores)
    }

    fn by_kriging(&self, sites: &[Site], is_open: &[bool]) -> Option<Route> {
        let own = self.surface.kriging.as_ref()?;
        let open: Vec<usize> = (0..sites.len()).filter(|&at| is_open[at]).collect();
        let points = self.points(sites, &open);
        let kriged = own.kriging.cursor().at_each(&points);
        let (served, points, scores): (Vec<usize>, Vec<Point>, Vec<_>) =
            (kriged.into_iter().enumerate())
                .filter(|(_, kriged)| kriged.nearest_m <= self.reach_m)
                .map(|(at, kriged)| (open[at], points[at], own.score(kriged)))
                .collect();
        let mut scores = vec![scores];
        for fold in &self.fold_surfaces {
            scores.push(fold.kriging.as_ref()?.at_each(&points));
        }
        Some(Route { calibration: Calibration::NORMAL, is_from_spectrum: false, served, scores })
    }

    fn fill(&self, route: &Route, sites: &[Site], cells: &mut [Option<Cell>]) {
        let Route { calibration, is_from_spectrum, .. } = *route;
        let mut estimates = Vec::new();
        for (index, &at) in route.served.iter().enumerate() {
            let forecast = |surface: &Surface, scores: &[Score]| Forecast {
                transform: surface.transform,
                score: scores[index],
            };
            let by_fold = self.fold_surfaces.iter().zip(&route.scores[1..]);
            estimates.clear();
            estimates.extend(by_fold.map(|(fold, scores)| forecast(fold, scores).estimate()));
            let (forecast, spread) =
                (forecast(&self.surface, &route.scores[0]), deviation(&estimates) as f32);
            let [low, estimate, high] = calibration.interval(&forecast).map(|value| value as f32);
            let limit = sites[at].limit.filter(|limit| !limit.is_nan());
            let exceeds = limit.map(|limit| calibration.exceeds(&forecast, limit) as f32);
            let finite = forecast.score.mean.is_finite()
                && [low, high, spread].iter().all(|v| v.is_finite());
            cells[at] =
                finite.then_some(Cell { estimate, low, high, spread, exceeds, is_from_spectrum });
        }
    }
}

fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (squares / (values.len() as f64 - 1.0)).sqrt()
}
