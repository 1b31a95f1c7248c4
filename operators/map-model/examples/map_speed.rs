//! Measures the processor time of fitting and mapping, on the tests' simulated farm. Linux only.

#[allow(dead_code)]
#[path = "../tests/suite/farm.rs"]
mod farm;

use std::error::Error;
use std::time::Duration;

use farm::{Farm, LIMIT, place, raster};
use soilflow_map_model::fit;

/// This thread's time on a core, which other programs do not inflate.
fn busy() -> Result<Duration, Box<dyn Error>> {
    let counters = std::fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(Duration::from_nanos(counters.split(' ').next().unwrap_or_default().parse()?))
}

fn main() -> Result<(), Box<dyn Error>> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let mut farm = Farm::new(1);
    let whole = raster(500);
    // A sixteenth of a raster of 2000 by 2000.
    let tile: Vec<_> = whole.iter().map(|point| point.map(|m| 1000.0 + m / 4.0)).collect();
    let soils: Vec<Vec<f32>> =
        (0..5000).map(|at| farm.spectrum(f64::from(25 + at % 100))).collect();
    let spectra: Vec<_> = soils.iter().cycle().take(tile.len()).map(|s| Some(&s[..])).collect();
    // The ensemble needs more than 30 samples, so that survey goes to the paper's recipe.
    let mut few = farm.survey_with_scene(30);
    few.places = None;
    // Brightness is lost in continuum removal, so a value that follows it goes to the ensemble.
    let mut bright = farm.survey_with_scene(80);
    let features = bright.spectra.iter().flat_map(|spectra| spectra.features.iter().flatten());
    bright.values = features.map(|features| features.mean.iter().sum::<f32>().into()).collect();
    let cases =
        [(farm.survey(80), &tile), (farm.survey(10_000), &whole), (bright, &tile), (few, &tile)];
    for (survey, points) in cases {
        let places: Vec<_> = points.iter().copied().map(place).collect();
        let start = busy()?;
        let model = fit(&survey, &|_, _| {})?;
        let fitted = busy()?;
        let cells = model.predict(&places, &spectra, &vec![Some(LIMIT); places.len()]);
        let cells = u32::try_from(cells.iter().flatten().count())?;
        let (fitting, per_cell) = (fitted - start, (busy()? - fitted) / cells.max(1));
        let winner = model.candidates().iter().find(|c| c.chosen).map_or("", |c| &c.name);
        let samples = survey.values.len();
        println!("{samples} samples, {winner}: fit {fitting:.2?}, {cells} cells of {per_cell:.1?}");
    }
    Ok(())
}
