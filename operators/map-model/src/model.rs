//! A fitted map: how it is stored, and read at a place.

use serde::{Deserialize, Serialize};
use soilflow_geostat::Plane;
use soilflow_records::{Format, LonLat, ReadError};
use soilflow_soil_model::Skill;

use crate::domain::Domain;
use crate::forecast::Calibration;
use crate::mean;
use crate::spectrum::Window;
use crate::surface::Surface;
use crate::survey::on_earth;

const FORMAT: Format = Format { signature: "soilflow map model", version: 1 };

/// One way to make the map, and how it fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// `kriging`, `ensemble`, or `boruta-` and a learner; with `+kriging` if residuals are kriged.
    pub name: String,
    /// Whether it won.
    pub chosen: bool,
    /// Its held-out accuracy; `None` if it dropped out. The winner's is flattered by having won.
    pub skill: Option<Skill>,
    /// The chosen wavelengths, the variogram, or why it dropped out.
    pub note: Option<String>,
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
}

/// Predicts one analyte at any place, with an interval. [`crate::fit`] makes one.
#[derive(Debug, Serialize, Deserialize)]
pub struct MapModel {
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) skill: Skill,
    pub(crate) plane: Option<Plane>,
    pub(crate) window: Window,
    pub(crate) surface: Surface,
    /// The same candidate, fitted without each fold.
    pub(crate) fold_surfaces: Vec<Surface>,
    /// Present if kriging alone is validated.
    pub(crate) kriging: Option<Calibration>,
    /// Present if a spectral candidate won and is validated.
    pub(crate) spectral: Option<(Calibration, Domain)>,
    pub(crate) reach_m: f64,
}

impl MapModel {
    /// All that competed.
    pub fn candidates(&self) -> &[Candidate] {
        &self.candidates
    }

    /// The accuracy of the whole procedure, on folds that had no part in choosing the winner.
    /// A survey does not name its analyte, so `target` is empty.
    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    /// Whether the map clearly beats the mean. If not, it predicts nothing.
    pub fn validated(&self) -> bool {
        self.skill.validated
    }

    /// Whether spectra bear on its predictions.
    pub fn uses_spectra(&self) -> bool {
        self.spectral.is_some()
    }

    /// How far from a sample kriging speaks; zero for a survey without places.
    pub fn reach_m(&self) -> f64 {
        self.reach_m
    }

    /// A cell for each place. It is quickest for neighbours in turn, as in a raster's rows.
    ///
    /// `spectra` holds each place's bare-soil reflectance in the survey's bands, and `limits` its
    /// limit; either may be empty. A place without a spectrum, or with one unlike the samples',
    /// is kriged if kriging alone is validated and a sample is within reach. Otherwise it is `None`.
    pub fn predict(
        &self,
        places: &[LonLat],
        spectra: &[Option<&[f32]>],
        limits: &[Option<f64>],
    ) -> Vec<Option<Cell>> {
        let mut reader = self.surface.reader();
        let mut fold_readers: Vec<_> = self.fold_surfaces.iter().map(Surface::reader).collect();
        let mut estimates = Vec::new();
        let cell = |(at, &place): (usize, &LonLat)| {
            let point = match self.plane {
                Some(_) if !on_earth(place) => return None,
                plane => plane.map(|plane| plane.project(place)),
            };
            let familiar = self.spectral.as_ref().and_then(|(calibration, domain)| {
                let spectrum = self.window.spectrum((*spectra.get(at)?)?)?;
                domain.contains(&spectrum.log).then_some((*calibration, spectrum))
            });
            let spectrum = familiar.as_ref().map(|(_, spectrum)| spectrum);
            let (calibration, forecast) = match familiar {
                Some((calibration, _)) => (calibration, reader.forecast(point, spectrum)?),
                None => (self.kriging?, reader.kriged(point?).filter(|k| k.1 <= self.reach_m)?.0),
            };
            estimates.clear();
            let by_fold = fold_readers.iter_mut().filter_map(|fold| fold.forecast(point, spectrum));
            estimates.extend(by_fold.map(|forecast| forecast.estimate()));
            let spread = deviation(&estimates) as f32;
            let [low, estimate, high] = calibration.interval(&forecast).map(|value| value as f32);
            let limit = limits.get(at).copied().flatten().filter(|limit| !limit.is_nan());
            let exceeds = limit.map(|limit| calibration.exceeds(&forecast, limit) as f32);
            let finite =
                forecast.score.is_finite() && [low, high, spread].iter().all(|v| v.is_finite());
            finite.then_some(Cell { estimate, low, high, spread, exceeds })
        };
        places.iter().enumerate().map(cell).collect()
    }

    /// The model behind a signature, a format version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        FORMAT.write(self)
    }

    /// Reads what [`MapModel::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<MapModel, ReadError> {
        FORMAT.read(bytes)
    }
}

fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (squares / (values.len() as f64 - 1.0)).sqrt()
}
