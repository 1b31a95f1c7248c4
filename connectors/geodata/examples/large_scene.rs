//! Measures the reading of 500 fields from a scene of 2000 × 2000 × 166 values.
//!
//! `large_scene FILE` simulates the scene if FILE does not exist, and else reads it, so that the
//! same scene can be measured in other layouts.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use geo::Rect;
use soilflow_geodata::{
    Access, Area, SceneError, SceneGrid, bundles, companions, inspect, read, write_scene,
};
use soilflow_records::{Band, LonLat, Time, real};

const THREADS: usize = 2;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::path::absolute(PathBuf::from(std::env::args().nth(1).ok_or("give a file")?))?;
    let (folder, time) =
        (path.parent().ok_or("give a file")?, "2024-05-01T10:00:00Z".parse::<Time>()?);
    if !path.exists() {
        let origin = LonLat { lon: real(15.0), lat: real(52.0) };
        let grid = SceneGrid { origin, pixel_m: 30.0, width: 2000, height: 2000 };
        let band =
            |index| Band { wavelength_nm: real(400.0 + 12.0 * f64::from(index)), fwhm_nm: None };
        write_scene(&path, grid, &(0..166).map(band).collect::<Vec<_>>(), time, |at, spectrum| {
            spectrum.fill((0.3 + 0.1 * (at.lon.0 * at.lat.0 * 1e4).sin()) as f32);
        })?;
        return Ok(());
    }
    let archive = tempfile::tempdir_in(folder)?;
    let access = Access { settings: &Default::default(), farm: folder, archive: archive.path() };
    let start = Instant::now();
    let scene = inspect(&bundles(&companions(&path))[0], folder, None, &access, time)?.remove(0)?;
    println!("taken in: {:.1?}", start.elapsed());

    let [west, south, east, north] = scene.bounds.map(|edge| edge.0);
    let field = |index: usize| {
        let (column, row) = ((index % 25) as f64, (index / 25) as f64);
        let (x, y) = (
            west + (east - west) * (column + 0.3) / 25.0,
            north - (north - south) * (row + 0.3) / 20.0,
        );
        Area::Field(Rect::new((x, y), (x + 0.0146, y - 0.009)).to_polygon().into())
    };
    let share = |first: usize| -> Result<usize, SceneError> {
        let inside = |index| Ok(read(&scene, &field(index), &access)?.map_or(0, |it| it.inside));
        (first..500).step_by(THREADS).map(inside).sum()
    };
    let start = Instant::now();
    let pixels: Result<usize, SceneError> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a reader panicked")).sum()
    });
    println!("500 fields of 100 ha, {} pixels: {:.1?}", pixels?, start.elapsed());
    let status = std::fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}
