//! A field's mean, area and change, on simulated fields that are not of the kind that is fitted.

use std::f64::consts::TAU;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use soilflow_geostat::{Point, distance_m};
use soilflow_map_model::{Figures, MapModel, Site, Survey};
use soilflow_records::{Estimate, LonLat};

use crate::farm::place;
use crate::kriged::fitted;

const CELL_M: f64 = 15.0;
const SIDES_M: [f64; 2] = [600.0, 450.0];
const COLUMNS: usize = 40;
const CELLS: usize = 1200;

pub fn holds(estimate: Estimate, truth: f64) -> bool {
    (estimate.low.0..=estimate.high.0).contains(&truth)
}

pub fn share(trials: &[bool]) -> f64 {
    trials.iter().filter(|held| **held).count() as f64 / trials.len() as f64
}

fn centre(cell: usize) -> Point {
    [cell % COLUMNS, cell / COLUMNS].map(|at| (at as f64 + 0.5) * CELL_M)
}

fn cell_at([east, north]: Point) -> usize {
    (north / CELL_M) as usize * COLUMNS + (east / CELL_M) as usize
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

struct Simulator(ChaCha8Rng);

impl Simulator {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0.random_range(low..high)
    }

    fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    fn anywhere(&mut self) -> Point {
        SIDES_M.map(|side| self.between(0.0, side))
    }

    /// A sum of waves from 30 m to 2 km long, stretched one way, plus grain. Its variance is 1.
    fn pattern(&mut self) -> Vec<f64> {
        let (steepness, stretch) = (self.between(0.0, 0.6), self.between(1.0, 2.0));
        let mut wave = |_| {
            let (length_m, (sin, cos)) =
                (self.between(3.4, 7.6).exp(), self.between(0.0, TAU).sin_cos());
            let [east, north] = [cos / stretch, sin].map(|part| TAU * part / length_m);
            [east, north, self.between(0.0, TAU), length_m.min(600.0).powf(steepness)]
        };
        let waves: [[f64; 4]; 60] = std::array::from_fn(&mut wave);
        let power: f64 = waves.iter().map(|wave| wave[3] * wave[3] / 2.0).sum();
        let grain = self.between(0.0, 0.25);
        let height = |cell| {
            let [x, y] = centre(cell);
            let sum: f64 =
                waves.iter().map(|[a, b, phase, size]| size * (a * x + b * y + phase).cos()).sum();
            sum * ((1.0 - grain) / power).sqrt() + grain.sqrt() * self.normal()
        };
        (0..CELLS).map(height).collect()
    }

    /// Four kinds of skewed soil, by turns.
    fn soil(&mut self, kind: u64) -> Vec<f64> {
        let (first, second, spread) = (self.pattern(), self.pattern(), self.between(0.3, 0.8));
        let plumes = [(); 2]
            .map(|()| (self.anywhere(), self.between(30.0, 80.0), self.between(40.0, 150.0)));
        let (slant, border_m) = (self.between(-0.5, 0.5), self.between(150.0, 450.0));
        let value = |cell: usize| {
            let (a, b, point) = (first[cell], second[cell], centre(cell));
            let plume = |&(source, width_m, height): &(Point, f64, f64)| {
                height * (-0.5 * (distance_m(point, source) / width_m).powi(2)).exp()
            };
            match kind % 4 {
                0 => 40.0 * (spread * a).exp(),
                1 => 10.0 + 6.0 * ((a + 1.5).powi(2) + (b + 0.5).powi(2)),
                2 => {
                    30.0 * (0.25 * a).exp()
                        + plumes.iter().map(plume).sum::<f64>() * (0.2 * b).exp()
                }
                _ => {
                    let is_other_soil = point[0] + slant * (point[1] - 225.0) > border_m;
                    10.0 + 8.0 * (a + 1.5).max(0.0).powi(2) + if is_other_soil { 20.0 } else { 0.0 }
                }
            }
        };
        (0..CELLS).map(value).collect()
    }

    fn around(&mut self, middle: Point, count: usize) -> Vec<Point> {
        let near = |_| {
            [0, 1].map(|axis| (middle[axis] + 20.0 * self.normal()).clamp(0.0, SIDES_M[axis] - 0.1))
        };
        (0..count).map(near).collect()
    }

    fn analyse(&mut self, soil: &[f64], points: &[Point], error: f64) -> Vec<(Point, f64)> {
        let result = |&point: &Point| {
            (point, soil[cell_at(point)] * (error * (self.normal() - error / 2.0)).exp())
        };
        points.iter().map(result).collect()
    }

    /// A grid or a scatter, then clusters, half of them where the soil truly is high, and then
    /// follow-ups around the two highest results.
    fn campaign(&mut self, soil: &[f64], count: usize, error: f64) -> Vec<(Point, f64)> {
        let mut points: Vec<Point> = (0..count).map(|_| self.anywhere()).collect();
        if self.0.random() {
            let [columns, rows] =
                [4.0 / 3.0, 0.75].map(|part| (count as f64 * part).sqrt().round() as usize);
            let [across, up] = [(); 2].map(|()| self.between(0.2, 0.8));
            let node = |at: usize| {
                let (column, row) = ((at % columns) as f64 + across, (at / columns) as f64 + up);
                [column * SIDES_M[0] / columns as f64, row * SIDES_M[1] / rows as f64]
            };
            points = (0..columns * rows).map(node).collect();
        }
        for _ in 0..self.0.random_range(1..4) {
            let tries = if self.0.random() { 12 } else { 1 };
            let tried = (0..tries).map(|_| self.anywhere());
            let middle = tried.max_by(|a, b| soil[cell_at(*a)].total_cmp(&soil[cell_at(*b)]));
            points.extend(self.around(middle.expect("one was tried"), 6));
        }
        let mut samples = self.analyse(soil, &points, error);
        samples.sort_by(|a, b| b.1.total_cmp(&a.1));
        let follow_ups = [0, 1].map(|rank| self.around(samples[rank].0, 3)).concat();
        samples.extend(self.analyse(soil, &follow_ups, error));
        samples
    }
}

fn on_earth(samples: &[(Point, f64)]) -> Vec<(LonLat, f64)> {
    samples.iter().map(|&(point, value)| (place(point), value)).collect()
}

fn model_of(samples: &[(Point, f64)]) -> MapModel {
    let (places, values) = on_earth(samples).into_iter().unzip();
    fitted(&Survey { places: Some(places), values, spectra: None })
}

fn figures(model: &MapModel, limit: f64, earlier: &[(Point, f64)]) -> Figures {
    let site = |cell| Site { place: place(centre(cell)), pixel: 0, limit: Some(limit) };
    let sites: Vec<Site> = (0..CELLS).map(site).collect();
    let mut land = model.land(&[[0.0; 2], SIDES_M].map(place), SIDES_M[0] * SIDES_M[1]);
    for (site, cell) in sites.iter().zip(model.krige(&sites)) {
        cell.iter().for_each(|cell| land.add(site.place, cell));
    }
    let earlier = model.campaign(&on_earth(earlier)).expect("the earlier samples are sound");
    model.figures(&[(&land, Some(&earlier))])[0].expect("the field is mapped")
}

/// Each figure with its truth: the mean, the cells over the limit, and the change.
fn trial(seed: u64) -> [(Estimate, f64); 3] {
    let mut simulator = Simulator(ChaCha8Rng::seed_from_u64(seed));
    let (soil, error) = (simulator.soil(seed), simulator.between(0.02, 0.12));
    let (level, unevenness) = (simulator.between(0.7, 1.3), simulator.between(0.05, 0.3));
    let drift = simulator.pattern().into_iter().map(|drift| level * (unevenness * drift).exp());
    let old_soil: Vec<f64> = soil.iter().zip(drift).map(|(value, drift)| value * drift).collect();
    let counts = [(); 2].map(|()| simulator.0.random_range(25..90));
    let samples = simulator.campaign(&soil, counts[0], error);
    // Half the fields were sampled at the same places before, to a few metres.
    let earlier = if (seed / 4).is_multiple_of(2) {
        let places: Vec<Point> = (samples.iter().map(|sample| sample.0))
            .map(|at| {
                [0, 1].map(|axis| {
                    (at[axis] + 2.0 * simulator.normal()).clamp(0.0, SIDES_M[axis] - 0.1)
                })
            })
            .collect();
        simulator.analyse(&old_soil, &places, error)
    } else {
        simulator.campaign(&old_soil, counts[1], error)
    };
    let mut sorted = soil.clone();
    sorted.sort_by(f64::total_cmp);
    let limit =
        sorted[simulator.0.random_range(CELLS / 2..CELLS - 30)] * (0.05 * simulator.normal()).exp();
    let found = figures(&model_of(&samples), limit, &earlier);
    [
        (found.mean, mean(&soil)),
        (
            found.cells_over.expect("there is a limit"),
            soil.iter().filter(|value| **value > limit).count() as f64,
        ),
        (found.change.expect("both cover the field"), mean(&soil) - mean(&old_soil)),
    ]
}

#[test]
fn the_intervals_of_the_mean_the_area_and_the_change_hold_on_200_fields() {
    let trials: Vec<_> = (0..200).into_par_iter().map(trial).collect();
    for (at, name) in ["mean", "area", "change"].into_iter().enumerate() {
        let pairs = || trials.iter().map(|trial| trial[at]);
        let held = share(&pairs().map(|(found, truth)| holds(found, truth)).collect::<Vec<_>>());
        let bias = pairs().map(|(found, truth)| found.value.0 - truth).sum::<f64>();
        let width = pairs().map(|(found, _)| (found.high - found.low).0).sum::<f64>();
        println!(
            "{name}: {:.1}% held, and the bias is {:.3} of the width",
            100.0 * held,
            bias / width
        );
        assert!((0.85..=0.95).contains(&held) && (bias / width).abs() < 0.15, "{name}");
    }
}

#[test]
fn a_few_spots_far_above_the_rest_count_in_the_mean() {
    let ratio = |seed| {
        let mut simulator = Simulator(ChaCha8Rng::seed_from_u64(seed));
        let mut spotted =
            |level: f64| 30.0 * (0.3 * level).exp() + 300.0 * (simulator.normal() - 1.2).max(0.0);
        let soil: Vec<f64> = Simulator(ChaCha8Rng::seed_from_u64(seed + 1))
            .pattern()
            .into_iter()
            .map(&mut spotted)
            .collect();
        let points: Vec<Point> = (0..150).map(|_| simulator.anywhere()).collect();
        let samples = simulator.analyse(&soil, &points, 0.05);
        let plain = mean(&samples.iter().map(|sample| sample.1).collect::<Vec<_>>());
        figures(&model_of(&samples), 100.0, &samples[..5]).mean.value.0 / plain
    };
    // Scattered samples' plain mean is unbiased. Assuming normal logarithms would lose a tenth of it.
    let ratio = mean(&(0..12).into_par_iter().map(ratio).collect::<Vec<_>>());
    assert!((ratio - 1.0).abs() < 0.04, "{ratio}");
}

#[test]
fn land_far_from_the_limit_is_wholly_on_one_side_and_a_distant_campaign_gives_no_change() {
    let mut simulator = Simulator(ChaCha8Rng::seed_from_u64(1));
    let soil: Vec<f64> = simulator.pattern().into_iter().map(|level| 6.5 + 0.2 * level).collect();
    let samples = simulator.campaign(&soil, 60, 0.01);
    let elsewhere: Vec<_> =
        samples.iter().map(|&([east, north], value)| ([east + 3000.0, north], value)).collect();
    let model = model_of(&samples);
    let [none, all] = [8.0, 5.0].map(|limit| figures(&model, limit, &elsewhere));
    assert!(holds(none.cells_over.unwrap(), 0.0) && none.cells_over.unwrap().high.0 < 5.0);
    let all = all.cells_over.unwrap();
    assert!(holds(all, CELLS as f64) && all.low.0 > CELLS as f64 - 5.0, "{all:?}");
    assert_eq!(none.change, None);

    // Five samples are the least that a change can rest on.
    let few: Vec<_> =
        [[100.0, 100.0], [500.0, 100.0], [300.0, 225.0], [100.0, 350.0], [500.0, 350.0]]
            .into_iter()
            .zip([7.4, 7.6, 7.5, 7.3, 7.7])
            .collect();
    let change = figures(&model, 6.0, &few).change.unwrap();
    assert!(holds(change, mean(&soil) - 7.5) && change.high.0 < -0.5, "{change:?}");
    let constant = model_of(&samples.iter().map(|sample| (sample.0, 5.0)).collect::<Vec<_>>());
    let flat = figures(&constant, 6.0, &few);
    assert!((flat.mean.high - flat.mean.low).0 < 1e-9 && flat.cells_over.unwrap().high.0 < 1.0);
}
