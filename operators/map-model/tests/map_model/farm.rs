//! A simulated farm of 3 km by 3 km with one lead hot spot, as a 166-band satellite sees it.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use soilflow_geostat::{Point, distance_m};
use soilflow_map_model::{Cell, MapModel, Site, Spectra, Survey};
use soilflow_records::{Band, LonLat, Patch, real};
use soilflow_spectra::Features;

pub const SIDE_M: f64 = 3000.0;
pub const HOT_SPOT: Point = [2000.0, 1100.0];
pub const LIMIT: f64 = 120.0;
/// Absorptions that deepen with lead.
pub const PLANTED_NM: [f64; 2] = [900.0, 2200.0];

pub struct Farm {
    pub rng: ChaCha8Rng,
    /// The standard deviation of log lead between neighbouring pixels.
    pub patchiness: f64,
}

impl Farm {
    pub fn new(seed: u64) -> Farm {
        Farm { rng: ChaCha8Rng::seed_from_u64(seed), patchiness: 0.2 }
    }

    pub fn scatter(&mut self, count: usize) -> Vec<Point> {
        (0..count).map(|_| self.rng.random::<Point>().map(|share| SIDE_M * share)).collect()
    }

    pub fn lead(&mut self, point: Point) -> f64 {
        let plume = 260.0 * (-0.5 * (distance_m(point, HOT_SPOT) / 380.0).powi(2)).exp();
        let background = 30.0 + 8.0 * (point[0] / 400.0).sin() * (point[1] / 500.0).cos();
        (background + plume) * (self.patchiness * self.normal()).exp()
    }

    /// Soil of random brightness, slope and moisture, with noise, and nothing in the water bands.
    pub fn spectrum(&mut self, lead: f64) -> Vec<f32> {
        let [brightness, slope, moisture] = [0.1, 0.05, 0.03].map(|spread| spread * self.normal());
        let reflectance = |band: &Band| {
            let nm = band.wavelength_nm.0;
            let dip = |centre_nm: f64, width_nm: f64| {
                (-0.5 * ((nm - centre_nm) / width_nm).powi(2)).exp()
            };
            let soil = 0.36 - 0.28 * (-(nm - 380.0) / 500.0).exp();
            let light =
                brightness + slope * (nm / 1000.0 - 1.4) - (0.1 + moisture) * dip(1930.0, 70.0);
            let depth =
                0.0008 * lead * PLANTED_NM.iter().map(|&centre| dip(centre, 30.0)).sum::<f64>();
            let opaque = (1360.0..1450.0).contains(&nm) || (1820.0..1950.0).contains(&nm);
            if opaque { 0.0 } else { (soil * (light - depth).exp() + 0.002 * self.normal()) as f32 }
        };
        bands().iter().map(reflectance).collect()
    }

    pub fn survey(&mut self, count: usize) -> Survey {
        let points = self.scatter(count);
        let values = points.iter().map(|&point| self.lead(point)).collect();
        Survey { places: Some(points.into_iter().map(place).collect()), values, spectra: None }
    }

    pub fn survey_with_scene(&mut self, count: usize) -> Survey {
        let (survey, bands) = (self.survey(count), bands());
        let features =
            survey.values.iter().map(|&lead| Features::of(&bands, &pixel(self.spectrum(lead))));
        Survey { spectra: Some(Spectra { features: features.collect(), bands }), ..survey }
    }

    pub fn normal(&mut self) -> f64 {
        self.rng.sample(StandardNormal)
    }
}

/// As on ZY-1's AHSI: 76 bands from 387 nm and 90 from 1010 nm, which overlap.
pub fn bands() -> Vec<Band> {
    let detector = |count: u32, first_nm: f64, step_nm: f64| {
        (0..count).map(move |band| Band {
            wavelength_nm: real(first_nm + step_nm * f64::from(band)),
            fwhm_nm: Some(real(step_nm)),
        })
    };
    detector(76, 386.9, 8.586).chain(detector(90, 1009.7, 16.8)).collect()
}

pub fn pixel(reflectance: Vec<f32>) -> Patch {
    Patch { height: 1, width: 1, reflectance, usable: vec![true] }
}

/// Metres from a corner at 51° N.
pub fn place([east_m, north_m]: Point) -> LonLat {
    LonLat { lon: real(5.7 + east_m / 69_978.0), lat: real(51.0 + north_m / 111_195.0) }
}

/// The centres of a square raster's cells, row after row.
pub fn raster(side: u32) -> Vec<Point> {
    let centre = |at: u32| (f64::from(at) + 0.5) * SIDE_M / f64::from(side);
    (0..side * side).map(|cell| [centre(cell % side), centre(cell / side)]).collect()
}

/// The cells at some places, each with its own spectrum unless there are none.
pub fn predict(
    model: &MapModel,
    places: &[LonLat],
    spectra: &[&[f32]],
    limit: Option<f64>,
) -> Vec<Option<Cell>> {
    let patch = spectra.first().map(|first| Patch {
        height: 1,
        width: spectra.len(),
        reflectance: (0..first.len()).flat_map(|at| spectra.iter().map(move |s| s[at])).collect(),
        usable: vec![true; spectra.len()],
    });
    let sites = places.iter().enumerate().map(|(pixel, &place)| Site { place, pixel, limit });
    model.predict(&sites.collect::<Vec<_>>(), patch.as_ref())
}
