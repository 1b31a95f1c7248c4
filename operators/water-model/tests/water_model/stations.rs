//! Forecasts at real stations, replayed a day at a time.
//!
//! The constants were chosen on 2012 to 2018 of the USCRN's 32 stations. Only April to October of
//! 2019 to 2023 is scored there. The station in Kansas had no part in them.

use chrono::{Datelike, NaiveDate};
use soilflow_water_model::*;

use crate::data::{Mean, Row, csv};

const DEPTHS: [f64; 4] = [5.0, 10.0, 20.0, 50.0];
const ROOT_SHARES: [f64; 4] = [7.5 / 60.0, 7.5 / 60.0, 20.0 / 60.0, 25.0 / 60.0];
/// After the depths.
const ROOT: usize = 4;

struct Day {
    date: NaiveDate,
    weather: [Option<f64>; 2],
    moisture: [Option<f64>; 5],
}

impl Day {
    fn new(date: &str, weather: [Option<f64>; 2], depths: [Option<f64>; 4]) -> Day {
        let [a, b, c, d] = depths.map(|value| value.filter(|value| 0.0 < *value && *value <= 0.6));
        let root = [a, b, c, d].iter().zip(ROOT_SHARES).map(|(v, share)| Some((*v)? * share)).sum();
        Day { date: date.parse().unwrap(), weather, moisture: [a, b, c, d, root] }
    }
}

fn uscrn() -> Vec<Vec<Day>> {
    let station = |station: &Row| {
        let location = Location { latitude_deg: station.number("lat"), elevation_m: None };
        let day = |row: &Row| {
            let [tmax, tmin, rhmax, rhmin, solar] =
                ["tmax", "tmin", "rhmax", "rhmin", "solar"].map(|column| row.get(column));
            let air = Air { tmax, tmin, rhmax, rhmin, solar, ..Air::default() };
            let day_of_year = row.text("date").parse::<NaiveDate>().unwrap().ordinal();
            let et0 = reference_et(location, day_of_year, &air).map(|et0| et0.mm);
            let depths = ["vwc5", "vwc10", "vwc20", "vwc50"].map(|column| row.get(column));
            Day::new(row.text("date"), [row.get("rain"), et0], depths)
        };
        csv(&format!("uscrn-daily/{}.csv", station.text("station"))).iter().map(day).collect()
    };
    csv("uscrn-daily/stations.csv").iter().map(station).collect()
}

fn kansas() -> Vec<Day> {
    let (soil, weather) = (csv("lane-mesonet/soil.csv"), csv("lane-mesonet/weather.csv"));
    let day = |row: &Row| {
        let soil = soil.iter().find(|soil| soil.text("Date") == row.text("Timestamp"));
        let depths = ["vwc5cm", "vwc10cm", "vwc20cm", "vwc50cm"].map(|name| soil?.get(name));
        Day::new(row.text("Timestamp"), [row.get("precip_mm"), row.get("EToGrass_mm")], depths)
    };
    weather.iter().map(day).collect()
}

/// What the model is told of the weather.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Told {
    /// The weather that followed, as a forecast that has not been scored.
    Future,
    /// That, with each day's rain scaled by 0 to 2 and a third of it a day late.
    PoorForecast,
    Past,
    Nothing,
}

#[derive(Clone, Copy, Default)]
struct Score {
    squared: Mean,
    baseline: Mean,
    covered: Mean,
}

impl Score {
    fn ratio(&self) -> f64 {
        (self.squared.get() / self.baseline.get()).sqrt()
    }
}

#[derive(Clone, Copy, Default)]
struct Timing {
    error: Mean,
    line_error: Mean,
    early: Mean,
    late: Mean,
}

/// By series and lead, and for depths and root zones.
#[derive(Default)]
struct Scores {
    moisture: [[Score; 3]; 5],
    hours: [Timing; 2],
}

fn poor_rain(days: &[Day], index: usize) -> Option<f64> {
    let scaled = |index: usize| {
        let chance = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54;
        Some(days[index].weather[0]? * chance as f64 / 512.0)
    };
    Some((2.0 * scaled(index)? + scaled(index.max(1) - 1)?) / 3.0)
}

fn ahead(days: &[Day], today: usize, usual: Usual, told: Told) -> Ahead {
    let coming = today + 1..=today + FORECAST_DAYS;
    match told {
        Told::Future => {
            Ahead { days: coming.map(|day| days[day].weather).collect(), usual, rain_error: None }
        }
        Told::PoorForecast => {
            let scored = (today.saturating_sub(59)..=today)
                .filter_map(|day| poor_rain(days, day).zip(days[day].weather[0]));
            let days = coming.map(|day| [poor_rain(days, day), days[day].weather[1]]).collect();
            Ahead { days, usual, rain_error: Ahead::score_rain(scored) }
        }
        Told::Past | Told::Nothing => Ahead { usual, ..Ahead::default() },
    }
}

/// Scores the hours until a drying series is 2 points drier, where no rain or rise comes first.
fn time_drydown(days: &[Day], series: usize, drydown: &Drydown, timing: &mut Timing) -> Option<()> {
    let at = |day: usize| days.get(day)?.moisture[series];
    let (now, rate) = (at(2)?, (at(0)? - at(2)?) / 2.0);
    (rate > 0.0 && at(1)? > now - 0.003).then_some(())?;
    let forecast = drydown.hours(0.02);
    let (mut dry_hours, mut truth) = (0.0, None);
    for day in 3..31 {
        let is_dry = days.get(day).is_some_and(|day| day.weather[0].unwrap_or(0.0) <= 1.0);
        let Some((before, after)) = at(day - 1).zip(at(day)) else { break };
        if !is_dry || after > before + 0.003 {
            break;
        } else if after <= now - 0.02 {
            truth = Some(dry_hours + 24.0 * (before - now + 0.02) / (before - after));
            break;
        }
        dry_hours += 24.0;
    }
    if let Some(forecast) = forecast {
        // Only spells that are known to have lasted to an end of the interval can judge it.
        let is_known = |hours: f64| truth.is_some() || dry_hours >= hours;
        if is_known(forecast.low) {
            timing.early.add(truth.is_some_and(|truth| truth < forecast.low));
        }
        if is_known(forecast.high) {
            timing.late.add(truth.unwrap_or(f64::INFINITY) > forecast.high);
        }
    }
    // Neither method may answer over two weeks, and no answer counts as that.
    let truth = truth.filter(|hours| *hours <= 336.0)?;
    timing.error.add((forecast.map_or(336.0, |forecast| forecast.hours) - truth).abs());
    timing.line_error.add(((24.0 * 0.02 / rate).min(336.0) - truth).abs());
    Some(())
}

fn score(node: &Node, days: &[Day], today: usize, ahead: &Ahead, scores: &mut Scores) {
    let (outlook, now) = (node.outlook(ahead, 60.0), days[today].moisture);
    let index = |depth| DEPTHS.iter().position(|known| Some(*known) == depth).unwrap_or(ROOT);
    for series in outlook.depths.iter().chain(&outlook.root_zone) {
        let index = index(series.depth_cm);
        for (lead, score) in LEADS.into_iter().zip(&mut scores.moisture[index]) {
            if let Some((last, truth)) = now[index].zip(days[today + lead].moisture[index]) {
                let forecast = series.days[lead - 1];
                score.squared.add((forecast.moisture - truth).powi(2));
                score.baseline.add((last - truth).powi(2));
                score.covered.add((forecast.low..=forecast.high).contains(&truth));
            }
        }
    }
    let drydowns = node.drydowns(ahead);
    let depths: Vec<_> = drydowns.iter().map(|(depth, drydown)| (*depth, 0.0, drydown)).collect();
    let root = Drydown::of_root_zone(&depths, 60.0).map(|(_, drydown)| (None, drydown));
    for (depth, drydown) in drydowns.iter().chain(&root) {
        let timing = &mut scores.hours[usize::from(depth.is_none())];
        time_drydown(&days[today - 2..], index(*depth), drydown, timing);
    }
}

/// Replays a station from one year on, and scores it from another. Returns the node as it ends.
fn replay(days: &[Day], years: [i32; 2], told: &mut [(Told, Scores)]) -> Node {
    let days = &days[days.partition_point(|day| day.date.year() < years[0])..];
    let (mut node, has_weather) = (Node::default(), told[0].0 != Told::Nothing);
    let of = |day: i32| {
        let known = usize::try_from(day).ok().filter(|_| has_weather);
        known.map_or([None; 2], |day| days[day].weather)
    };
    for (index, day) in days.iter().enumerate().take(days.len() - FORECAST_DAYS) {
        let ([rain, et0], usual) = (of(index as i32), Usual::after(index as i32, 0, of));
        let reading = |(depth, moisture): (f64, Option<f64>)| {
            Some(Reading { depth_cm: Some(depth), moisture: moisture?, hour: 0.0 })
        };
        node.advance(&Today {
            day: index as i32,
            weather: &Weather { rain, et0, usual, ..Weather::default() },
            supply: Supply::NONE,
            readings: &Vec::from_iter(DEPTHS.into_iter().zip(day.moisture).filter_map(reading)),
            soil: &NodeSoil::default(),
            root_depth_cm: 60.0,
            plot: None,
        });
        if day.date.year() >= years[1] && (4..=10).contains(&day.date.month()) {
            for (told, scores) in told.iter_mut() {
                score(&node, days, index, &ahead(days, index, usual, *told), scores);
            }
        }
    }
    node
}

fn run(stations: &[Vec<Day>], years: [i32; 2], told: &[Told]) -> Vec<Scores> {
    let mut all: Vec<_> = told.iter().map(|told| (*told, Scores::default())).collect();
    stations.iter().for_each(|days| drop(replay(days, years, &mut all)));
    for (told, scores) in &all {
        println!("{told:?}, learning from {} and scored from {}", years[0], years[1]);
        for (name, scores) in
            ["5 cm", "10 cm", "20 cm", "50 cm", "root"].iter().zip(scores.moisture)
        {
            let figures = scores.map(|score| {
                let rmse = 100.0 * score.squared.get().sqrt();
                format!("{rmse:.2} ({:.2}) {:.1}%", score.ratio(), 100.0 * score.covered.get())
            });
            println!("  {name}: {} n={}", figures.join(" | "), scores[0].squared.count);
        }
        for (name, timing) in ["depths", "root"].iter().zip(scores.hours) {
            let [error, line, early, late] =
                [timing.error, timing.line_error, timing.early, timing.late].map(Mean::get);
            let count = timing.error.count;
            println!(
                "  hours, {name}: {error:.1}, line {line:.1}, {early:.3} sooner, {late:.3} later, n={count}"
            );
        }
    }
    all.into_iter().map(|(_, scores)| scores).collect()
}

fn assert_covers(scores: &Scores) {
    for score in scores.moisture.as_flattened() {
        assert!((0.85..=0.95).contains(&score.covered.get()), "{}", score.covered.get());
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn forecasts_beat_the_last_reading_and_their_intervals_hold() {
    let stations = uscrn();
    let with_weather =
        run(&stations, [2012, 2019], &[Told::Future, Told::PoorForecast, Told::Past]);
    let without = run(&stations, [2017, 2019], &[Told::Nothing]);
    let first_year = run(&stations, [2023, 2023], &[Told::Future]);

    for (score, most) in with_weather[0].moisture[ROOT].iter().zip([0.65, 0.52, 0.50]) {
        assert!(score.ratio() <= most, "{}", score.ratio());
    }
    let [depths, root] = with_weather[0].hours;
    let total = |mean: Mean| mean.get() * mean.count as f64;
    assert!(root.error.get() <= 0.7 * root.line_error.get());
    assert!(
        total(root.error) + total(depths.error)
            <= 0.7 * (total(root.line_error) + total(depths.line_error))
    );
    for scores in with_weather.iter().chain(&without).chain(&first_year) {
        assert_covers(scores);
        assert!(scores.moisture[ROOT].iter().all(|score| score.ratio() < 1.0));
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn they_do_at_a_station_of_another_network() {
    let scores = run(&[kansas()], [2017, 2018], &[Told::Future, Told::Past]);
    assert!(scores[0].moisture[ROOT].iter().all(|score| score.ratio() < 0.8));
}

/// Where winters are wet and mild, soil rests near its field capacity in March.
#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_learnt_field_capacity_is_nearer_to_that_of_spring_than_a_plain_guess() {
    let [mut learnt, mut guessed] = [Mean::default(); 2];
    for days in uscrn() {
        let winter = days.iter().filter(|day| day.date.month() <= 2);
        let rain: f64 = winter.filter_map(|day| day.weather[0]).sum();
        let earlier = days.iter().filter(|day| day.date.year() < 2022 && day.date.month() == 3);
        let mut march: Vec<f64> = earlier.filter_map(|day| day.moisture[2]).collect();
        march.sort_by(f64::total_cmp);
        let node = replay(&days, [2022, 9999], &mut [(Told::Past, Scores::default())]);
        let outlook = node.outlook(&Ahead::default(), 60.0);
        let series = outlook.depths.iter().find(|series| series.depth_cm == Some(20.0));
        if let Some(series) = series.filter(|_| rain / 12.0 > 150.0 && march.len() > 100) {
            learnt.add((series.capacity.0 - march[march.len() / 2]).abs());
            guessed.add((0.27 - march[march.len() / 2]).abs());
        }
    }
    println!(
        "capacity: {:.3} off, 0.27 is {:.3} off, n={}",
        learnt.get(),
        guessed.get(),
        learnt.count
    );
    assert!(learnt.count >= 8 && learnt.get() < 0.6 * guessed.get());
}
