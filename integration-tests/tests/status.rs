//! Statuses, limits and acknowledgements: the same in SQL, on the pages, in the report and in commands.

mod agreement;
mod moves;
mod page;

use page::Dashboard;

use crate::support::{DRY_RULE, Farm, Receiver, assert_has, hour, land};

const READINGS: &str = "node_id,time,depth_cm,moisture\n";
const LEAD_RULE: &str =
    "[[alerts]]\nname = 'lead'\nproperty = 'pb'\nabove = 100\nseverity = 'critical'\n";
/// A loam holds 0.25 and wilts at 0.12, so its limit is 0.185.
const ROOT_RULE: &str = "[[alerts]]\nname = 'roots'\nproperty = 'moisture'\nlimit = 'FAO-56'\n\
    texture = 'loam'\nroot_depth_cm = 60\ndepletion = 0.5\nfor = '6h'\n";

/// A row of `nodes.csv` in the middle of a field, with the hours of its `since` and `until`.
fn installed(node: &str, field: usize, since: Option<i64>, until: Option<i64>) -> String {
    let ((lon, lat), time) =
        (land::centre(field), |at: Option<i64>| at.map(hour).unwrap_or_default());
    format!("{node},{lon},{lat},{},{}\n", time(since), time(until))
}

fn install(farm: &Farm, rows: &[String]) {
    farm.write("nodes.csv", format!("node_id,lon,lat,since,until\n{}", rows.concat()));
}

/// With the fields `f00` and so on, and each node in the field of that number.
fn farm(settings: &str, fields: usize, nodes: &[(&str, usize)]) -> Farm {
    let farm = Farm::new(settings);
    farm.write("fields.geojson", land::fields(fields));
    install(&farm, &Vec::from_iter(nodes.iter().map(|(id, at)| installed(id, *at, None, None))));
    farm
}

/// Each reading is a node, an hour, a depth and a moisture.
fn deliver(
    farm: &Farm,
    name: &str,
    readings: impl IntoIterator<Item = (&'static str, i64, u32, f64)>,
) {
    let line = |(node, at, depth, moisture)| format!("{node},{},{depth},{moisture}\n", hour(at));
    let lines: String = readings.into_iter().map(line).collect();
    farm.write(&format!("inbox/probes/{name}.csv"), format!("{READINGS}{lines}"));
}

fn run_at(farm: &Farm, hours: i64) -> String {
    farm.ok(&["run", "--once", "--now", &hour(hours)])
}

fn statuses(farm: &Farm) -> Vec<String> {
    farm.lines("SELECT status FROM field_status ORDER BY field_id")
}

#[test]
fn a_root_zone_is_shown_against_its_limit_and_is_watched_until_its_rule_fires() {
    let farm = farm(ROOT_RULE, 1, &[("a", 0)]);
    // The upper probe stands for the top 30 cm, which is half of the root zone.
    let both = |at, upper| [("a", at, 20, upper), ("a", at, 40, 0.2)];
    deliver(&farm, "first", (20..26).flat_map(|at| both(at, if at < 24 { 0.3 } else { 0.1 })));
    let dashboard = Dashboard::at(&farm, 25);
    dashboard.get("").says("f00 Watch Root-zone moisture below 18.5%, not yet an alert");
    for path in ["", "field?id=f00", "node?id=a"] {
        dashboard.get(path).says("15.0% limit 18.5%");
    }
    for path in ["field?id=f00", "node?id=a&range=day"] {
        let chart = dashboard.get(path).chart("Root-zone moisture");
        assert_eq!(chart.values("line"), [25.0, 25.0, 25.0, 25.0, 15.0, 15.0], "{path}");
        assert_eq!(chart.limits(), [18.5]);
    }
    drop(dashboard);

    deliver(&farm, "next", (26..31).flat_map(|at| both(at, 0.1)));
    deliver(&farm, "correction", [("a", 21, 20, 0.24)]);
    run_at(&farm, 30);
    assert_eq!(statuses(&farm), ["Warning"]);
    let series = "SELECT moisture FROM root_zone_readings ORDER BY time";
    assert_eq!(farm.lines(series).join(" "), format!("0.25 0.22 0.25 0.25{}", " 0.15".repeat(7)));
    assert_eq!(farm.lines("SELECT value FROM alerts"), ["0.15"]);

    farm.write("farm.toml", DRY_RULE);
    run_at(&farm, 30);
    assert_eq!(farm.count("root_zone_readings"), 0);
}

#[test]
fn steady_nodes_give_a_flat_mean_whatever_their_rates() {
    let farm = farm("", 1, &[("hourly", 0), ("slow", 0)]);
    deliver(&farm, "hourly", (0..=200).map(|at| ("hourly", at, 20, 0.2)));
    deliver(&farm, "slow", (3..=200).step_by(6).map(|at| ("slow", at, 20, 0.34)));
    let dashboard = Dashboard::at(&farm, 200);
    for (range, least) in [("day", 24), ("week", 168), ("month", 99), ("year", 9)] {
        let page = dashboard.get(&format!("field?id=f00&range={range}"));
        let line = page.says("27.0% Mean of its nodes").chart("Moisture").values("line");
        assert!(line.len() >= least && line.iter().all(|mean| *mean == 27.0), "{range}: {line:?}");
    }
}

#[test]
fn a_field_shows_its_worst_sensor_and_is_judged_by_the_node_that_works_until_the_other_is_overdue()
{
    let farm = farm(&format!("{DRY_RULE}depth_cm = 60"), 1, &[("a", 0), ("unheard", 0)]);
    deliver(&farm, "a", [("a", 0, 10, 0.08), ("a", 0, 30, 0.25), ("a", 0, 60, 0.313)]);
    let page = Dashboard::at(&farm, 0).get("");
    page.says("Moisture, worst of 3 8.00% a at 10 cm");
    page.says("f00 Within limits No trusted reading yet · unheard");

    deliver(&farm, "b", [("a", 27, 10, 0.08), ("a", 27, 30, 0.25), ("a", 27, 60, 0.313)]);
    Dashboard::at(&farm, 27).get("").says("f00 Stale It has never given a trusted reading");
}

#[test]
fn lead_in_one_layer_marks_that_layer_alone() {
    let farm = farm(LEAD_RULE, 1, &[]);
    let sheet = "sample_id,field_id,date,depth_from_cm,depth_to_cm,Pb (mg/kg)\n\
        top,f00,2026-04-01,0,20,40\ndeep,f00,2026-04-01,20,40,300\n";
    farm.write("inbox/samples/a.csv", sheet);
    let dashboard = Dashboard::at(&farm, 0);
    let page = dashboard.get("field?id=f00");
    page.says("Critical Lead above 100 mg/kg at 20–40 cm");
    let is_marked = |text| page.element("tr", text).html.contains("is-critical");
    assert_eq!([is_marked("0–20 cm"), is_marked("20–40 cm")], [false, true]);
    assert_eq!(page.chart("Lead · 20–40").values("lab"), [300.0]);

    let report = dashboard.get("download?file=report");
    report.element("tr", "Lead 0–20 cm").says("Within it");
    report.element("tr", "Lead 20–40 cm").says("Past it");
}

#[test]
fn notices_at_two_depths_differ_and_an_acknowledgement_keeps_its_name() {
    let receiver = Receiver::new();
    let user = |name: &str, role: &str| {
        format!(
            "[[server.users]]\nname = '{name}'\ntoken = '{}'\nrole = '{role}'\n",
            page::token(name)
        )
    };
    let users = user("Ana", "editor") + &user("Ben", "viewer");
    let farm =
        farm(&format!("{DRY_RULE}{}\n{users}", receiver.settings("webhook")), 1, &[("a", 0)]);
    deliver(&farm, "a", [("a", 0, 10, 0.1), ("a", 0, 30, 0.1)]);
    let mut dashboard = Dashboard::for_user("Ben", &farm, 0);
    let page = dashboard.get("alerts");
    page.says("dry at a, 10 cm: firing").says("dry at a, 30 cm: firing");
    assert!(!page.html.contains("data-acknowledge"));

    dashboard.user = "Ana";
    assert_eq!(dashboard.get("alerts").html.matches("data-acknowledge").count(), 2);
    dashboard.acknowledge(&farm.lines("SELECT alert_id FROM alerts WHERE depth_cm = 10")[0]);
    drop(dashboard);
    farm.ok(&["alerts", "ack", "dry", "--by", "Cy"]);
    farm.ok(&["rebuild"]);

    let dashboard = Dashboard::for_user("Ben", &farm, 1);
    for path in ["alerts", "field?id=f00", "node?id=a"] {
        let page = dashboard.get(path);
        page.element("li", "at 10 cm").says("Acknowledged by Ana");
        page.element("li", "at 30 cm").says("Acknowledged by Cy");
    }
    let names = "SELECT acknowledged_by FROM alerts JOIN acknowledgements USING (alert_id) ORDER BY depth_cm";
    assert_eq!(farm.lines(names), ["Ana", "Cy"]);
    assert_has(&farm.ok(&["alerts", "list"]), "Ana");
}
