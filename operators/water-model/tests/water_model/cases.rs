//! Simulated fields whose right answer is known.

use soilflow_water_model::*;

const SOIL: Soil = Soil {
    capacity: 0.30,
    capacity_sd: 0.04,
    wilting_point: 0.14,
    surface_cm: 10.0,
    readily_evaporable_mm: 9.0,
};

/// A field of full-grown crop with one node, under 5 mm of ET₀ a day.
struct Farm {
    node: Node,
    field: Field,
    plot: Plot,
    day: i32,
}

impl Farm {
    fn new(root_depth_cm: f64) -> Farm {
        let canopy = Canopy { kcb: 1.0, height_m: 1.0, root_depth_cm, depletion: 0.5 };
        let plot = Plot { canopy, soil: SOIL };
        Farm { node: Node::default(), field: Field::default(), plot, day: 0 }
    }

    fn pass(&mut self, rain: f64, gross_mm: f64, readings: &[(f64, f64)]) -> BalanceDay {
        let weather = Weather { rain: Some(rain), et0: Some(5.0), ..Weather::default() };
        let supply = Supply { gross_mm, efficiency: 0.8, wetted: 1.0 };
        let reading = |&(depth, moisture)| Reading { depth_cm: Some(depth), moisture, hour: 12.0 };
        self.day += 1;
        let node = self.node.advance(&Today {
            day: self.day,
            weather: &weather,
            supply,
            readings: &Vec::from_iter(readings.iter().map(reading)),
            soil: &NodeSoil { capacity: Some(SOIL.capacity), ..NodeSoil::default() },
            root_depth_cm: self.plot.canopy.root_depth_cm,
            plot: Some(&self.plot),
        });
        self.field.advance(self.plot, &weather, supply, node.as_slice()).unwrap()
    }

    fn advise(&self, today: &BalanceDay, rain: &[f64]) -> Advice {
        let days = rain.iter().map(|rain| [Some(*rain), Some(5.0)]).collect();
        let ahead = Ahead {
            days,
            usual: Usual { rain: Some(1.0), et0: 5.0, has_et0: true },
            rain_error: None,
        };
        self.field.advise(today, |_| Some(self.plot.canopy), &ahead, 0.8).unwrap()
    }

    /// Dries from field capacity by 5 mm a day.
    fn dry(&mut self, days: u32, depths: &[f64]) -> BalanceDay {
        let step = 5.0 / self.plot.mm(1.0);
        let readings =
            |day| Vec::from_iter(depths.iter().map(|cm| (*cm, 0.3 - step * f64::from(day))));
        (0..=days).map(|day| self.pass(0.0, 0.0, &readings(day))).last().unwrap()
    }
}

#[test]
fn a_storm_drains_and_is_no_credit_for_the_next_weeks() {
    let due_after = |storm| {
        let mut farm = Farm::new(60.0);
        let today = farm.pass(storm, 0.0, &[]);
        assert_eq!(today.depletion, 0.0);
        (today.drainage, farm.advise(&today, &[]).need.unwrap().days)
    };
    let (storm, filling) = (due_after(100.0), due_after(30.0));
    assert!((storm.0 - filling.0 - 70.0).abs() < 1e-9 && storm.1 == filling.1 && storm.1 < 11);
}

#[test]
fn advice_refills_the_root_zone_and_allows_for_efficiency_and_rain() {
    let mut farm = Farm::new(60.0);
    let today = farm.dry(6, &[10.0, 40.0]);
    assert!(today.basis == Basis::Probes && (today.depletion - 30.0).abs() < 1.0, "{today:?}");
    // Half of 96 mm may be used, which takes 3.6 more days.
    let advice = farm.advise(&today, &[]);
    let need = advice.need.unwrap();
    assert!(need.days == 4 && (need.gross_mm[1] - 50.0 / 0.8).abs() < 2.0, "{need:?}");
    assert!(need.gross_mm.is_sorted() && advice.earliest < Some(4) && advice.latest != Some(4));
    assert!(farm.advise(&today, &[20.0]).need.unwrap().days >= 7);
    let before_rain = farm.advise(&today, &[0.0, 0.0, 0.0, 0.0, 16.0]).need.unwrap();
    assert!((need.gross_mm[1] - before_rain.gross_mm[1] - 20.0).abs() < 1e-6);
}

#[test]
fn a_shallow_probe_does_not_measure_deep_roots_and_no_probe_is_least_sure() {
    let [none, shallow, deep] = [&[][..], &[5.0], &[20.0, 50.0, 80.0]].map(|depths| {
        let mut farm = Farm::new(100.0);
        let today = farm.dry(10, depths);
        (today.basis, today.sd, farm.node.outlook(&Ahead::default(), 100.0).root_zone.is_some())
    });
    assert_eq!([none.0, shallow.0, deep.0], [Basis::Model, Basis::Partial, Basis::Probes]);
    assert_eq!([none.2, shallow.2, deep.2], [false, false, true]);
    assert!(none.1 > shallow.1 && shallow.1 > deep.1, "{none:?} {shallow:?} {deep:?}");
}

#[test]
fn only_a_wetting_that_nothing_explains_is_noticed() {
    for (rain, irrigation, unlogged) in [(0.0, 0.0, 30.0), (35.0, 0.0, 0.0), (0.0, 44.0, 0.0)] {
        let mut farm = Farm::new(60.0);
        farm.dry(6, &[10.0, 40.0]);
        let today = farm.pass(rain, irrigation, &[(10.0, 0.3), (40.0, 0.3)]);
        assert!((today.unlogged - unlogged).abs() < 0.1 && today.depletion < 3.0, "{today:?}");
    }
}

#[test]
fn field_capacity_is_learnt_from_soakings_but_not_from_light_waterings() {
    for (capacity, peak, expected) in [(0.36, 0.42, 0.36), (0.24, 0.30, 0.24), (0.3, 0.27, 0.3)] {
        let mut farm = Farm::new(40.0);
        let (mut moisture, mut today) = (0.2, None);
        for day in 0..150 {
            let drained = 0.7 * f64::max(moisture - capacity, 0.0);
            moisture = if day % 10 == 1 { peak } else { moisture - drained - 0.005 };
            today =
                Some(farm.pass(0.0, if day % 10 == 1 { 40.0 } else { 0.0 }, &[(20.0, moisture)]));
        }
        let learnt = today.unwrap().plot.soil.capacity;
        assert!((learnt - expected).abs() < 0.015, "{learnt} for {expected}");
    }
}

#[test]
fn hours_are_given_only_while_soil_dries_towards_a_limit() {
    let hours = |moisture: fn(f64) -> f64, fall| {
        let mut farm = Farm::new(60.0);
        for before in (0..8).rev() {
            farm.pass(0.0, 0.0, &[(10.0, moisture(f64::from(before)))]);
        }
        let ahead =
            Ahead { usual: Usual { rain: None, et0: 5.0, has_et0: true }, ..Ahead::default() };
        farm.node.drydowns(&ahead)[0].1.hours(fall)
    };
    let line: fn(f64) -> f64 = |before| 0.24 + 0.01 * before;
    let exponential: fn(f64) -> f64 = |before| 0.12 + 0.12 * (0.1 * before).exp();
    for (curve, truth) in [(line, 96.0), (exponential, 240.0 * 1.5_f64.ln())] {
        let found = hours(curve, 0.04).unwrap();
        // With a week to learn from, it errs on the early side.
        assert!(
            (0.75..1.05).contains(&(found.hours / truth)) && truth < found.high,
            "{found:?} for {truth}"
        );
    }
    assert!(hours(line, -0.01).is_none() && hours(line, 0.2).is_none());
    assert!(hours(|_| 0.21, 0.01).is_none());
    assert!(hours(|before| 0.3 - 0.01 * before, 0.01).is_none());
}
