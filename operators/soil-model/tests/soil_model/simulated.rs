//! Simulated soils: carbon darkens the visible, and iron absorbs near 870 nm.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use soilflow_records::{Band, Library, Patch, Target, real};
use soilflow_soil_model::Training;
use soilflow_spectra::Features;

pub fn rng(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

pub fn every(step_nm: usize, from_nm: usize, to_nm: usize) -> Vec<Band> {
    let band = |nm| Band { wavelength_nm: real(nm as f64), fwhm_nm: None };
    (from_nm..=to_nm).step_by(step_nm).map(band).collect()
}

pub fn planetscope() -> Vec<Band> {
    let band = |(nm, fwhm)| Band { wavelength_nm: real(nm), fwhm_nm: Some(real(fwhm)) };
    [(490.0, 50.0), (565.0, 36.0), (665.0, 31.0), (865.0, 40.0)].map(band).to_vec()
}

#[derive(Clone, Copy)]
pub struct Soil {
    pub carbon: f64,
    pub iron: f64,
    pub brightness: f64,
}

impl Soil {
    pub const TYPICAL: Soil = Soil { carbon: 2.0, iron: 0.5, brightness: 1.0 };

    pub fn random(rng: &mut impl Rng) -> Soil {
        let (carbon, brightness) = (rng.random_range(0.2..4.0), rng.random_range(0.9..1.1));
        Soil { carbon, iron: rng.random(), brightness }
    }

    /// A square patch, with a little noise in each pixel.
    pub fn patch(self, bands: &[Band], side: usize, rng: &mut impl Rng) -> Patch {
        let mut reflectance = Vec::new();
        for nm in bands.iter().map(|band| band.wavelength_nm.0) {
            let absorbed = 0.4 * self.carbon * (-nm / 500.0).exp()
                + 0.1 * self.iron * (-((nm - 870.0) / 80.0).powi(2)).exp();
            let level = self.brightness * (0.1 + nm / 6000.0) * (-absorbed).exp();
            let pixel = |_| (level * (1.0 + 0.002 * rng.sample::<f64, _>(StandardNormal))) as f32;
            reflectance.extend((0..side * side).map(pixel));
        }
        Patch { height: side, width: side, reflectance, usable: vec![true; side * side] }
    }

    pub fn features(self, bands: &[Band], rng: &mut impl Rng) -> Features {
        Features::of(bands, &self.patch(bands, 1, rng)).expect("a usable pixel")
    }
}

/// Patches with two targets: `carbon`, with lab error, and `noise`, which spectra do not show.
pub fn patches(bands: &[Band], rows: usize, side: usize, seed: u64) -> Training {
    let mut rng = rng(seed);
    let soils: Vec<Soil> = (0..rows).map(|_| Soil::random(&mut rng)).collect();
    let patches = soils.iter().map(|soil| soil.patch(bands, side, &mut rng)).collect();
    let mut column = |name: &str, value: &dyn Fn(&Soil, f64) -> f64| Target {
        name: name.into(),
        values: soils.iter().map(|soil| Some(value(soil, rng.sample(StandardNormal)))).collect(),
    };
    let targets = vec![
        column("carbon", &|soil, error| (soil.carbon + 0.2 * error).abs()),
        column("noise", &|_, error| error),
    ];
    let library =
        Library { bands: bands.to_vec(), patches, places: None, covariates: Vec::new(), targets };
    Training::from_library(library, Vec::new()).expect("a sound library")
}

pub fn spectra(bands: &[Band], rows: usize, seed: u64) -> Training {
    patches(bands, rows, 1, seed)
}

/// These rows of a training set that has no places or groups.
pub fn select(training: &Training, rows: &[usize]) -> Training {
    let mut selected = training.clone();
    selected.features = rows.iter().map(|&row| training.features[row].clone()).collect();
    for target in &mut selected.targets {
        target.values = rows.iter().map(|&row| target.values[row]).collect();
    }
    selected
}
