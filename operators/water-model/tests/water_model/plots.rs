//! The balance on 64 irrigated plots of cotton, against the neutron probe's next visit.

use soilflow_water_model::*;

use crate::data::{Mean, Row, csv, text};

const PLANTED: i32 = 108;

/// The mean of a plot's layers down to a depth. Each is given by its bottom and its value.
fn mean_to(depth_cm: f64, layers: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut top = 0.0;
    let part = |(bottom, value): (f64, f64)| {
        let bottom = bottom.min(depth_cm);
        (bottom - std::mem::replace(&mut top, bottom)) * value / depth_cm
    };
    layers.map(part).sum()
}

#[derive(Default)]
struct Errors {
    squared: Mean,
    covered: Mean,
}

impl Errors {
    fn add(&mut self, error: f64, sd: f64) {
        self.squared.add(error * error);
        self.covered.add(error.abs() <= 1.645 * sd);
    }

    fn report(&self, name: &str) -> (f64, f64) {
        let (rmse, coverage) = (self.squared.get().sqrt(), self.covered.get());
        println!("{name}: {rmse:.2} mm, {coverage:.3} covered, {} visits", self.squared.count);
        (rmse, coverage)
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_depletion_at_the_next_visit_is_within_7_5_mm() {
    let [weather, irrigation, visits, soils] =
        ["weather", "irrigation", "soil_water", "soil_fitted"]
            .map(|name| csv(&format!("maricopa-2018/{name}.csv")));
    let parameters = text("maricopa-2018/cotton2018p01-1.par");
    assert!(parameters.contains("1.1300 Kcbmid") && parameters.contains("47 Ldev"));
    let [mut corrected, mut held_out, mut alone, mut last_reading] =
        [(); 4].map(|()| Errors::default());
    let mut count = 0;
    for visits in visits.chunk_by(|a, b| a.text("plot") == b.text("plot")) {
        let name = visits[0].text("plot");
        // The authors' depletion is of the full-grown root zone. One plot has none.
        let depth_cm =
            100.0 * visits.iter().filter_map(|visit| visit.get("Zr")).fold(0.0, f64::max);
        if depth_cm == 0.0 {
            continue;
        }
        // The filter's constants were chosen on the others.
        let is_held_out = count >= 32;
        count += 1;
        let of = |column| {
            let layers = soils.iter().filter(|row| row.text("plot") == name);
            mean_to(depth_cm, layers.map(|row| (row.number("Depth"), row.number(column))))
        };
        let soil = Soil {
            capacity_sd: 0.01,
            surface_cm: 5.0,
            readily_evaporable_mm: 4.0,
            ..Soil::new(of("thetaFC"), of("thetaWP"))
        };
        let season = Season {
            habit: Habit::Annual,
            stage_days: [32, 47, 37, 35],
            kcb: [0.15, 1.13, 0.52],
            height_m: 1.2,
            root_depth_cm: [depth_cm; 2],
            depletion: 0.65,
        };
        let plot = |day: i32| Some(Plot { canopy: season.on(day - PLANTED)?, soil });
        let first = plot(PLANTED).unwrap();
        let mut balances = [(); 2]
            .map(|()| Balance::new(&first, first.mm(soil.capacity - of("theta0")), first.mm(0.02)));
        let mut last = None;
        for row in &weather {
            let day = row.day_of_year();
            let Some(plot) = plot(day) else { break };
            let weather = row.weather();
            let logged = irrigation.iter().find(|row| row.number("DOY") == f64::from(day));
            let gross_mm = logged.map_or(0.0, |row| row.number(name));
            let supply = Supply { gross_mm, ..Supply::NONE };
            let visit = visits.iter().find(|visit| visit.day_of_year() == day);
            let depletion = visit.and_then(|visit: &Row| visit.get("mDrmax"));

            let unaided = balances[0].advance(&plot, &weather, supply, None);
            let forecast = balances[1].clone().advance(&plot, &weather, supply, None);
            let measured = depletion.map(|depletion| Measured {
                depletion,
                coverage: 1.0,
                bias_sd: 0.0,
                unlogged: 0.0,
            });
            balances[1].advance(&plot, &weather, supply, measured);
            if let Some((now, before)) = depletion.zip(last) {
                corrected.add(forecast.depletion - now, forecast.drift_sd);
                if is_held_out {
                    held_out.add(forecast.depletion - now, forecast.drift_sd);
                }
                alone.add(unaided.depletion - now, unaided.sd);
                last_reading.add(before - now, 0.0);
            }
            last = depletion.or(last);
        }
    }
    let (rmse, coverage) = corrected.report("corrected by probes");
    let (held_out, _) = held_out.report("of those, the plots held out");
    assert!(held_out <= 7.5);
    let (unaided, unaided_coverage) = alone.report("with no probe");
    let (baseline, _) = last_reading.report("the last reading");
    assert!(corrected.squared.count > 1200 && rmse <= 7.5 && rmse < unaided.min(baseline));
    assert!(coverage >= 0.85 && unaided_coverage >= 0.85);
}
