//! The samples that a map is made from, checked and put in an order of their own.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use soilflow_geostat::{Plane, Point};
use soilflow_records::{Band, LonLat};
use soilflow_spectra::Features;

use crate::spectrum::{Spectrum, Window};
use crate::{FitError, MIN_SAMPLES, MapRecipe};

/// No measurement is this large, and the squares of larger numbers overflow single precision.
const LARGEST_VALUE: f64 = 1e15;

/// Lab values of one analyte, with where they were taken, what a scene saw there, or both.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// One per value.
    pub places: Option<Vec<LonLat>>,
    /// The lab's results.
    pub values: Vec<f64>,
    /// What one scene saw.
    pub spectra: Option<Spectra>,
}

/// The spectra of a survey's samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Spectra {
    /// The scene's bands.
    pub bands: Vec<Band>,
    /// One per value; `None` where the sample is not on bare soil in the scene. Take each from a
    /// single pixel: a map's pixels are noisier than the mean of a patch, and would look unlike it.
    pub features: Vec<Option<Features>>,
}

/// One lab value. It has a point, a spectrum or both.
#[derive(PartialEq, PartialOrd)]
pub(crate) struct Sample {
    pub point: Option<Point>,
    pub spectrum: Option<Spectrum>,
    pub value: f64,
    /// Its position in the survey.
    pub row: usize,
}

pub(crate) struct Samples {
    pub all: Vec<Sample>,
    pub plane: Option<Plane>,
    pub window: Window,
    pub recipe: MapRecipe,
}

impl Samples {
    /// Keeps what the recipe uses.
    pub fn of(survey: &Survey, recipe: MapRecipe) -> Result<Samples, FitError> {
        survey.check()?;
        let places = survey.places.as_ref().filter(|_| recipe != MapRecipe::Boruta);
        let spectra = survey.spectra.as_ref().filter(|_| recipe != MapRecipe::Kriging);
        let window = spectra.map(|spectra| Window::of(&spectra.bands)).unwrap_or_default();
        if places.is_none() && window.bands.is_empty() {
            let bands = "bands outside the water-vapour ranges";
            return Err(FitError::Invalid(match recipe {
                MapRecipe::Map => format!("a map needs coordinates, or {bands}"),
                MapRecipe::Kriging => "kriging needs coordinates".into(),
                MapRecipe::Boruta => format!("the boruta recipe needs {bands}"),
            }));
        }
        let plane = places.map(|places| Plane::around(places));
        let sample = |(row, &value): (usize, &f64)| Sample {
            point: plane.zip(places).map(|(plane, places)| plane.project(places[row])),
            spectrum: spectra.and_then(|s| window.spectrum(&s.features[row].as_ref()?.mean)),
            value,
            row,
        };
        let mut all: Vec<Sample> = survey.values.iter().enumerate().map(sample).collect();
        all.retain(|sample| sample.point.is_some() || sample.spectrum.is_some());
        all.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        let distinct = match places {
            Some(places) => BTreeSet::from_iter(places).len(),
            None => all.chunk_by(|a, b| a.spectrum == b.spectrum).count(),
        };
        if distinct < MIN_SAMPLES {
            return Err(FitError::TooFewSamples(distinct));
        }
        Ok(Samples { all, plane, window, recipe })
    }
}

impl Survey {
    fn check(&self) -> Result<(), FitError> {
        let invalid = |reason: String| Err(FitError::Invalid(reason));
        let lengths = (self.places.iter().map(|places| ("places", places.len())))
            .chain(self.spectra.iter().map(|spectra| ("spectra", spectra.features.len())));
        for (name, length) in lengths {
            if length != self.values.len() {
                return invalid(format!(
                    "there are {length} {name} for {} values",
                    self.values.len()
                ));
            }
        }
        if let Some(row) = self.values.iter().position(|v| v.is_nan() || v.abs() > LARGEST_VALUE) {
            return invalid(format!("sample {row} is not a number, or is far too large"));
        }
        if let Some(row) = self.places.iter().flatten().position(|&place| !on_earth(place)) {
            return invalid(format!("the place of sample {row} is not a longitude and latitude"));
        }
        if let Some(Spectra { bands, features }) = &self.spectra {
            if !bands.iter().all(|band| band.wavelength_nm.is_finite()) {
                return invalid("a band's wavelength is not a number".into());
            }
            let misfit =
                |f: &Option<Features>| f.as_ref().is_some_and(|f| f.mean.len() != bands.len());
            if let Some(row) = features.iter().position(misfit) {
                return invalid(format!(
                    "the spectrum of sample {row} does not have {} bands",
                    bands.len()
                ));
            }
        }
        Ok(())
    }
}

pub(crate) fn on_earth(place: LonLat) -> bool {
    place.lon.0.abs() <= 360.0 && place.lat.0.abs() <= 90.0
}
