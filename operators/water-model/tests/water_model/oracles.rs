//! ET₀ and the balance, against pyfao56, refet and FAO-56's examples.

use soilflow_water_model::*;

use crate::data::{columns, csv};

const BRUSSELS: Location = Location { latitude_deg: 50.8, elevation_m: Some(100.0) };
const EXAMPLE_18: Air = Air {
    tmax: Some(21.5),
    tmin: Some(12.3),
    rhmax: Some(84.0),
    rhmin: Some(63.0),
    solar: Some(22.07),
    wind: Some(2.078),
    dew_point: None,
    humidity: None,
};

#[test]
fn example_18_gives_its_et0_and_each_missing_input_is_named() {
    let whole = reference_et(BRUSSELS, 187, &EXAMPLE_18).unwrap();
    assert!((whole.mm - 3.88).abs() < 0.005 && whole.estimated.is_empty(), "{whole:?}");
    for (air, estimated) in [
        (Air { wind: None, ..EXAMPLE_18 }, "wind"),
        (Air { solar: None, ..EXAMPLE_18 }, "solar"),
        (Air { solar: Some(61.2), ..EXAMPLE_18 }, "solar"),
        (Air { solar: Some(0.0), ..EXAMPLE_18 }, "solar"),
        (Air { rhmax: None, rhmin: None, ..EXAMPLE_18 }, "humidity"),
    ] {
        let et0 = reference_et(BRUSSELS, 187, &air).unwrap();
        assert_eq!((et0.method, &et0.estimated[..]), (Et0Method::PenmanMonteith, &[estimated][..]));
        assert!((et0.mm - whole.mm).abs() < 0.3, "{et0:?}");
    }
    let temperatures = Air { tmax: Some(21.5), tmin: Some(12.3), ..Air::default() };
    let et0 = reference_et(BRUSSELS, 187, &temperatures).unwrap();
    // The example's extraterrestrial radiation is 41.09 MJ/m².
    let by_hand = 0.0023 * (16.9 + 17.8) * 9.2_f64.sqrt() * 0.408 * 41.09;
    assert!(et0.method == Et0Method::Hargreaves && (et0.mm - by_hand).abs() < 0.005, "{et0:?}");
    assert!(reference_et(BRUSSELS, 187, &Air { tmin: None, ..EXAMPLE_18 }).is_none());
    let polar_night = Location { latitude_deg: 80.0, ..BRUSSELS };
    assert!(reference_et(polar_night, 355, &EXAMPLE_18).unwrap().mm.is_finite());
}

#[test]
fn example_37_gives_its_depletions() {
    // The example holds p at 0.40, which is what 0.44 becomes at 6 mm a day.
    let canopy = Canopy { kcb: 1.2, height_m: 0.6, root_depth_cm: 80.0, depletion: 0.44 };
    let plot = Plot { canopy, soil: Soil::new(0.32, 0.12) };
    let weather = Weather { rain: Some(0.0), et0: Some(5.0), ..Weather::default() };
    let mut balance = Balance::new(&plot, 55.0, 0.0);
    for expected in [61.0, 67.0, 72.8, 78.3, 83.4, 88.2, 92.6, 96.9, 100.8, 104.5] {
        let day = balance.advance(&plot, &weather, Supply::NONE, None);
        assert!((day.depletion - expected).abs() < 0.06, "{day:?}");
        assert!((day.readily_available - 64.0).abs() < 1e-9);
    }
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn et0_agrees_with_refet_for_18_years() {
    let maricopa = Location { latitude_deg: 33.069, elevation_m: Some(361.0) };
    let rows = csv("fao56-oracles/et0_maricopa_2003_2020.csv");
    let errors = rows.iter().map(|row| {
        let air = Air {
            tmax: row.get("Tmax"),
            tmin: row.get("Tmin"),
            dew_point: row.get("Tdew"),
            solar: row.get("Srad"),
            wind: Some(wind_at_2m(row.number("Wndsp"), 3.0)),
            ..Air::default()
        };
        let et0 = reference_et(maricopa, row.number("DOY") as u32, &air).unwrap();
        (et0.mm - row.number("ETo_refet")).abs()
    });
    let worst = errors.fold(0.0, f64::max);
    println!("ET0: at most {worst:.5} mm off in {} days", rows.len());
    assert!(rows.len() == 6575 && worst <= 1e-4, "{worst}");
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn the_balance_agrees_with_pyfao56_for_two_seasons_of_cotton() {
    let season = Season {
        habit: Habit::Annual,
        stage_days: [31, 52, 50, 21],
        kcb: [0.15, 1.2, 0.573],
        height_m: 1.2,
        root_depth_cm: [60.0, 170.0],
        depletion: 0.65,
    };
    let soil = Soil { surface_cm: 11.43, readily_evaporable_mm: 9.0, ..Soil::new(0.225, 0.1) };
    let weather = columns("fao56-oracles/cotton2013.wth");
    for name in ["cottondry2013", "cottonwet2013"] {
        let irrigations = columns(&format!("fao56-oracles/{name}.irr"));
        // The run goes on for 45 days after the last stage, as the crop was then.
        let plot = |day: i32| Plot { canopy: season.on(day.min(season.last_day())).unwrap(), soil };
        let (mut balance, mut worst) = (Balance::new(&plot(0), 75.0, 0.0), 0.0_f64);
        let answers = columns(&format!("fao56-oracles/{name}.out"));
        for (index, answer) in (0..).zip(&answers) {
            let row = &weather[answer.day_of_year() as usize - 1];
            let weather = row.weather();
            let logged = irrigations.iter().find(|one| one.day_of_year() == answer.day_of_year());
            let supply = logged.map_or(Supply::NONE, |one| Supply {
                gross_mm: one.number("Depth"),
                efficiency: one.number("IrrEff") / 100.0,
                wetted: one.number("fw"),
            });
            let day = balance.advance(&plot(index), &weather, supply, None);
            for (column, value) in [
                ("Dr", day.depletion),
                ("ETa", day.et),
                ("DP", day.drainage),
                ("RAW", day.readily_available),
                ("Ks", 1.0 - day.stress),
                ("Kcb", day.plot.canopy.kcb),
                ("Zr", day.plot.canopy.root_depth_cm / 100.0),
            ] {
                worst = worst.max((value - answer.number(column)).abs());
                assert!(worst < 6e-4, "{name}, day {index}: {column} is {value}");
            }
        }
        println!("{name}: at most {worst:.5} off in {} days", answers.len());
        assert_eq!(answers.len(), 200);
    }
}
