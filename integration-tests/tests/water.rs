//! Weather, irrigation, the balance, moisture forecasts and advice.

use std::sync::{Arc, Mutex};

use crate::support::{
    Broker, Farm, Receiver, assert_has, data, hour, land, number, read_csv, wait_until,
};

const TABLES: [&str; 7] = [
    "weather",
    "water_balance",
    "irrigation_advice",
    "moisture_forecasts",
    "forecasts",
    "models",
    "alerts",
];

/// So many days after the first of May 2026.
fn date(day: i64) -> String {
    hour(24 * day)[..10].into()
}

/// Potatoes on loam in `f00`, full-grown in May, and `f01` with no planting date.
fn farm(settings: &str) -> Farm {
    let soil = "crop = 'potato'\nfield_capacity = 0.30\nwilting_point = 0.14\n";
    let fields =
        format!("[water.fields.f00]\nplanted = 2026-02-24\n{soil}[water.fields.F01]\n{soil}");
    let farm = Farm::new(&format!("{settings}\n{fields}"));
    farm.write("fields.geojson", land::fields(2));
    let (lon, lat) = land::centre(0);
    farm.write("nodes.csv", format!("node_id,lon,lat,depth_cm\nn0,{lon},{lat},20\n"));
    farm
}

fn run(farm: &Farm, day: i64) -> String {
    farm.ok(&["run", "--once", "--now", &hour(24 * day + 6)])
}

fn tables(farm: &Farm) -> Vec<Vec<String>> {
    let sorted = |table| {
        let mut rows = farm.lines(&format!("SELECT * FROM {table}"));
        rows.sort();
        rows
    };
    TABLES.map(sorted).into()
}

fn weather(days: std::ops::Range<i64>) -> String {
    let row = |day| format!("gauge,{},{},5\n", date(day), if day % 9 == 0 { 40 } else { 0 });
    format!("station_id,time,rain,et0\n{}", String::from_iter(days.map(row)))
}

fn probes(days: std::ops::Range<i64>) -> String {
    let row = |day: i64| format!("n0,{},{}\n", hour(24 * day + 5), 0.3 - 0.012 * (day % 9) as f64);
    format!("node_id,time,moisture\n{}", String::from_iter(days.map(row)))
}

#[test]
fn advice_is_sent_ahead_of_time_allows_for_forecast_rain_and_names_what_is_missing() {
    let receiver = Receiver::new();
    let rule = "[[alerts]]\nname = 'water'\nirrigate_within = '2d'\nfields = 'f00'\n";
    let farm = farm(&format!("{rule}{}", receiver.settings("slack")));
    farm.write("inbox/weather/gauge.csv", weather(0..12));
    farm.write("inbox/probes/n0.csv", probes(0..12));
    let output = farm.output(&["run", "--once", "--now", &hour(24 * 12 + 6)]);
    let [said, warned] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success() && !warned.contains("no weather"), "{warned}");
    assert_has(&said, "Irrigate by 2026-05-15 with");
    assert_has(&receiver.bodies()[0].to_string(), "Irrigate by 2026-05-15 with");
    let advice = farm.sql(
        "SELECT * FROM irrigation_advice JOIN (SELECT field_id, area_ha FROM fields) USING (field_id) \
         ORDER BY field_id",
    );
    // 9.6 mm were gone, and each of three more days takes about 5.5. 85% of what is applied counts.
    let mm = number(&advice[0]["amount_mm"]);
    assert!((mm - 26.0 / 0.85).abs() < 3.0 && advice[0]["basis"] == "probes", "{}", advice[0]);
    let volume = 10.0 * mm * number(&advice[0]["area_ha"]);
    assert!((number(&advice[0]["volume_m3"]) / volume - 1.0).abs() < 0.01, "{}", advice[0]);
    assert!(advice[1]["amount_mm"].is_null());
    assert_has(advice[1]["missing"].as_str().unwrap(), "planting date");

    let forecast =
        format!("station_id,time,issued,rain\ngauge,{},{},30\n", date(12), hour(24 * 12));
    farm.write("inbox/weather/forecast.csv", forecast);
    run(&farm, 12);
    let wet = format!("FROM water_balance WHERE time = '{}' AND node_id IS NULL", hour(24 * 12));
    assert_eq!(farm.lines(&format!("SELECT forecast, rain {wet}")), ["true,30.0"]);
    assert_eq!((farm.count("alerts"), farm.count("weather")), (0, 12));

    // None falls.
    farm.write("inbox/weather/later.csv", weather(12..14));
    farm.write(
        "inbox/irrigation/log.csv",
        format!("Field,Date,Amount (in)\nF00,{},1\nf9,{},1\n", date(13), date(13)),
    );
    run(&farm, 14);
    assert_eq!(farm.lines(&format!("SELECT forecast, rain {wet}")), ["false,0.0"]);
    let logged =
        farm.lines("SELECT subject, irrigation FROM water_balance WHERE irrigation > 0 ORDER BY 1");
    assert_eq!(logged, ["field f00,25.4", "node n0,25.4"]);
    assert_has(&farm.problems(), "a log names the field f9");
    run(&farm, 19);
    assert_has(&farm.problems(), "none has been observed since 2026-05-14");
}

#[test]
fn the_same_inputs_give_the_same_tables_in_any_order_by_kafka_and_after_a_rebuild() {
    let settings = "time_zone = 'America/Chicago'\n\
                    [[alerts]]\nname = 'dry'\nproperty = 'moisture'\nbelow = 0.22\n";
    let log = format!("field_id,time,applied\nf00,{},12\n", date(5));
    let whole = farm(settings);
    whole.write("inbox/weather/all.csv", weather(0..49));
    whole.write("inbox/probes/all.csv", probes(0..49));
    whole.write("inbox/irrigation/log.csv", &log);
    run(&whole, 49);
    let expected = tables(&whole);
    assert!(expected[..6].iter().all(|rows| !rows.is_empty()), "{expected:?}");

    let broker = Broker::new(&["weather", "irrigation"]);
    let farm = farm(&format!("{settings}{}", broker.settings()));
    farm.write("inbox/probes/late.csv", probes(30..49));
    farm.write("inbox/weather/wrong.csv", weather(0..52).replace(",5\n", ",3\n"));
    run(&farm, 52);
    farm.ok(&["retract", "file", "wrong.csv"]);
    broker.send("weather", 0, "gauge", &[], &[weather(20..49), weather(0..20)]);
    run(&farm, 52);
    broker.send("irrigation", 0, "f00", &[], &[log.replace(",12", ",21"), log]);
    farm.write("inbox/probes/early.csv", probes(0..30));
    run(&farm, 52);
    assert_eq!(tables(&farm), expected);
    whole.ok(&["rebuild", "--now", &hour(24 * 49 + 6)]);
    assert_eq!(tables(&whole), expected);
}

#[test]
fn units_heights_rates_and_running_totals_give_the_same_days() {
    let farm = Farm::new("[water]\nelevation_m = 100");
    // FAO-56's example 18.
    let example = |name: &str, headers: &str, values: &str| {
        let text =
            format!("Station,Date,Lon,Lat,{headers}\n{name},2025-07-06,4.35,50.8,{values}\n");
        farm.write(&format!("inbox/weather/{name}.csv"), text);
    };
    example("a", "tmax,tmin,rhmax,rhmin,solar,wind", "21.5,12.3,84,63,22.07,2.078");
    let headers = "Max Temp (°F),Min Temp (°F),RH max (%),RH min (%),Solar Rad (W/m²)";
    example("b", &format!("{headers},Wind speed 10m (km/h)"), "70.7,54.14,84,63,255.44,10");
    example("c", &format!("{headers},wind_10m_mph"), "70.7,54.14,84,63,255.44,6.214");
    example("d", "tmax,tmin", "21.5,12.3");
    example("e", "ET0_in", "0.2");
    example("f", "ET₀ (mm)", "2.5");

    // 3 mm fall on the first day and 4.5 on the second, in half hours.
    let rain = |step: i64| if [10, 11, 60, 61, 62].contains(&step) { 1.5 } else { 0.0 };
    let total = |step: i64| (0..=step).map(rain).sum::<f64>();
    let gauge = |name: &str, header: &str, value: &dyn Fn(i64) -> f64| {
        let time =
            |step: i64| hour(step / 2).replace(":00:00", [":00:00", ":30:00"][step as usize % 2]);
        let rows = (0..96).map(|step| format!("{name},{},4,50,{}\n", time(step), value(step)));
        let text = format!("station_id,time,lon,lat,{header}\n{}", String::from_iter(rows));
        farm.write(&format!("inbox/weather/{name}.csv"), text);
    };
    gauge("interval", "rain", &rain);
    gauge("rate", "Rain (mm/h)", &|step| 2.0 * rain(step));
    gauge("counter", "rain_total", &|step| {
        if step < 55 { 100.0 + total(step) } else { total(step) - 3.0 }
    });
    gauge("unnamed", "rain", &total);
    run(&farm, 3);
    assert_eq!(farm.rejects(), "");
    assert_eq!(
        farm.lines(
            "SELECT round(et0, 2), et0_method FROM weather WHERE et0 > 0 ORDER BY station_id"
        ),
        [
            "3.88,penman-monteith",
            "3.88,penman-monteith",
            "3.88,penman-monteith",
            "4.06,hargreaves",
            "5.08,given",
            "2.5,given"
        ]
    );
    let days =
        farm.lines("SELECT rain FROM weather WHERE rain IS NOT NULL ORDER BY station_id, time");
    assert_eq!(days, ["3.0", "4.5"].repeat(3));
    assert_has(
        &farm.problems(),
        "station unnamed: its rain on 2026-05-01 looks like a gauge's running total",
    );
}

#[test]
fn a_live_farm_with_no_weather_gets_its_forecasts() {
    let farm = Farm::new("");
    let live = farm.start(&["run", "--now", &hour(24 * 8)]);
    farm.write("inbox/probes/n0.csv", probes(0..8));
    wait_until("the forecasts are in", || {
        farm.count("moisture_forecasts WHERE weather = 'none'") == 7
    });
    live.stop();
    assert_eq!(farm.count("moisture_forecasts WHERE low < moisture AND moisture < 0.216"), 7);
}

#[test]
fn a_live_rule_that_lacks_weather_is_a_problem_until_some_comes() {
    let farm = farm("[[alerts]]\nname = 'water'\nirrigate_within = '2d'\nfields = 'f00'\n");
    run(&farm, 12);
    let lacks_weather = || farm.problems().contains("There is no weather");
    assert!(lacks_weather());

    let live = farm.start(&["run", "--now", &hour(24 * 12 + 6)]);
    farm.write("inbox/weather/gauge.csv", weather(0..12));
    wait_until("the problem ends", || !lacks_weather());
    live.stop();
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn open_meteo_is_asked_only_when_turned_on_its_failure_is_a_problem_and_a_gauge_wins() {
    let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
    let (reply, asked) =
        (Arc::new(Mutex::new((200, String::new()))), Arc::new(Mutex::new(Vec::new())));
    let (own_server, own_reply, own_asked) = (server.clone(), reply.clone(), asked.clone());
    std::thread::spawn(move || {
        for request in own_server.incoming_requests() {
            own_asked.lock().unwrap().push(request.url().to_string());
            let (status, body) = own_reply.lock().unwrap().clone();
            request
                .respond(tiny_http::Response::from_string(body).with_status_code(status))
                .unwrap();
        }
    });
    let recorded =
        |name| std::fs::read_to_string(data(&format!("water/open-meteo/forecast_{name}.json")));
    let url = format!("[water]\nopen_meteo_url = 'http://{}/v1/forecast'\n", server.server_addr());
    let at = |now| ["run", "--once", "--now", now];
    farm(&url).run();
    assert!(asked.lock().unwrap().is_empty());

    let farm = farm(&format!("{url}open_meteo = true"));
    let limit =
        r#"{"error":true,"reason":"Daily API request limit exceeded. Please try again tomorrow."}"#;
    *reply.lock().unwrap() = (429, limit.into());
    farm.fails(&at("2026-03-13T08:00:00Z"));
    assert_has(&farm.problems(), "429 Too Many Requests: Daily API request limit exceeded");

    *reply.lock().unwrap() = (200, recorded("zurich_2026").unwrap());
    farm.ok(&at("2026-03-13T08:00:00Z"));
    assert_has(&asked.lock().unwrap()[1], "latitude=52.00&longitude=15.00&daily=precipitation_sum");
    assert_eq!(farm.problems(), "");
    assert_eq!(farm.lines("SELECT rain, et0 FROM weather ORDER BY time"), ["5.6,1.69", "2.9,2.07"]);
    farm.write("inbox/weather/gauge.csv", "station_id,time,rain\ngauge,2026-03-12,7\n");
    farm.ok(&at("2026-03-13T09:00:00Z"));
    assert_eq!(
        farm.lines("SELECT rain, et0, forecast FROM water_balance ORDER BY time LIMIT 4"),
        ["5.6,1.69,false", "7.0,2.07,false", "0.0,2.53,true", "3.8,0.66,true"]
    );
    assert_eq!(asked.lock().unwrap().len(), 2);

    *reply.lock().unwrap() = (200, recorded("berlin_2023").unwrap());
    farm.ok(&at("2026-03-14T09:00:00Z"));
    assert_eq!(farm.count("weather WHERE time < '2024-01-01'"), 7);
    server.unblock();
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_real_station_has_the_same_forecasts_from_all_its_days_at_once_as_from_one_at_a_time() {
    let days = read_csv(&data("water/uscrn-daily/IA_Des_Moines_17_E.csv"));
    let last = days.iter().position(|day| day["date"] == "2021-06-20").unwrap();
    let give = |farm: &Farm, from: usize, to: usize| {
        let columns = ["date", "rain", "tmax", "tmin", "solar", "rhmax", "rhmin"];
        let now = format!("{}T00:00:00Z", days[to + 1]["date"]);
        let mut weather = format!("station_id,lon,lat,issued,{}\n", columns.join(","));
        let mut probes = "node_id,time,depth_cm,moisture\n".to_string();
        for (index, day) in days.iter().enumerate().take(to + 8).skip(from) {
            let (issued, cells) =
                (if index > to { &now } else { "" }, columns.map(|name| &*day[name]));
            weather += &format!("s,-93.29,41.56,{issued},{}\n", cells.join(","));
            for depth in [5, 10, 20, 50].into_iter().filter(|_| index <= to) {
                let moisture = &day[&format!("vwc{depth}")];
                probes.extend(
                    (!moisture.is_empty())
                        .then(|| format!("n,{},{depth},{moisture}\n", day["date"])),
                );
            }
        }
        farm.write(&format!("inbox/weather/{to}.csv"), weather);
        farm.write(&format!("inbox/probes/{to}.csv"), probes);
        farm.ok(&["run", "--once", "--now", &now]);
    };
    let [at_once, daily] = [Farm::new(""), Farm::new("")];
    give(&at_once, last - 450, last);
    give(&daily, last - 450, last - 5);
    (last - 4..=last).for_each(|day| give(&daily, day, day));
    assert_eq!(tables(&daily), tables(&at_once));
    assert_eq!(at_once.count("moisture_forecasts WHERE weather = 'forecast'"), 5 * 7);
    let root = at_once.sql("SELECT * FROM models WHERE kind = 'water' AND depth_cm IS NULL");
    assert!(root.len() == 3 && root.iter().all(|row| row["validated"] == true), "{root:?}");
}
