//! Scoped rules, root-zone limits and forecasts, as a farm's files set them.

use crate::support::{DRY_RULE, Farm, PROBE_HEADER, Receiver, assert_has, hour, land, number};

/// Nodes `n0` and `n1`, each in the field of its number.
fn farm(settings: &str) -> Farm {
    let farm = Farm::new(settings);
    let node = |field| format!("n{field},{},{},20\n", land::centre(field).0, land::centre(field).1);
    farm.write(
        "fields.geojson",
        land::fields(2).replace("\"field_id\"", "\"crop\":\"Potatoes\",\"field_id\""),
    );
    farm.write("nodes.csv", format!("node_id,lon,lat,depth_cm\n{}{}", node(0), node(1)));
    farm
}

#[test]
fn a_rule_keeps_to_its_fields_and_a_misspelt_field_is_named() {
    let rule = |name: &str, rest: &str| format!("[[alerts]]\nname = '{name}'\n{rest}\n");
    let farm = farm(
        &[
            rule("dry", "property = 'moisture'\nbelow = 0.2\nfields = 'F01'\nseverity = 'info'"),
            rule("lead", "property = 'pb'\nabove = 100\nfields = ['f00', 'f0O']"),
        ]
        .concat(),
    );
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}n0,{0},0.1\nn1,{0},0.1\n", hour(0)));
    farm.write("inbox/samples/a.csv", "sample_id,field_id,Pb (mg/kg)\na,f00,200\nb,f01,200\n");
    assert_has(
        &String::from_utf8_lossy(&farm.output(&["run", "--once"]).stderr),
        "names the field \"f0o\"",
    );
    assert_eq!(
        farm.lines("SELECT rule, subject, severity FROM alerts ORDER BY 1"),
        ["dry,n1,info", "lead,f00,warning"]
    );
    assert_eq!(
        farm.lines("SELECT rule, field_id, threshold FROM limits ORDER BY 1"),
        ["dry,f01,0.2", "lead,f00,100.0"]
    );
}

#[test]
fn a_lab_texture_gives_a_field_its_root_zone_limit_and_its_forecast() {
    let farm = farm("[[alerts]]\nname = 'irrigate'\nproperty = 'moisture'\nlimit = 'FAO-56'\n");
    let drying = |hours: i64| {
        format!("n0,{},{:.4}\n", hour(hours), 0.12 + 0.18 * (-hours as f64 / 200.0).exp())
    };
    farm.write(
        "inbox/probes/a.csv",
        format!("{PROBE_HEADER}{}", (0..96).map(drying).collect::<String>()),
    );
    farm.run();
    assert_has(&farm.lines("SELECT note FROM limits WHERE threshold IS NULL")[0], "texture");

    farm.write("inbox/samples/a.csv", "sample_id,field_id,Sand (%),Clay (%)\na,f00,40,20\n");
    farm.run();
    // A loam holds 0.25 and wilts at 0.12, and potatoes may use 35% of the difference.
    let limit = number(&farm.sql("SELECT threshold FROM limits")[0]["threshold"]);
    assert!((limit - 0.2045).abs() < 1e-3, "{limit}");
    let forecast =
        &farm.sql("SELECT * FROM forecasts WHERE node_id IS NULL AND field_id = 'f00'")[0];
    let truth = 200.0 * (0.18 / (limit - 0.12)).ln() - 95.0;
    assert!(
        (number(&forecast["hours_low"])..number(&forecast["hours_high"])).contains(&truth),
        "{truth} {forecast}"
    );

    farm.append("inbox/probes/a.csv", &(96..200).map(drying).collect::<String>());
    farm.run();
    assert_eq!(farm.lines("SELECT property, subject FROM alerts"), ["root_zone_moisture,n0"]);
    assert_eq!(farm.count("forecasts"), 0);
}

#[test]
fn a_silent_node_alerts_until_it_is_retired() {
    let farm = farm("[[alerts]]\nname = 'silent'\nsilent_for = '6h'\n");
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}n0,{},0.3\n", hour(0)));
    let open_at = |hours| {
        farm.ok(&["run", "--once", "--now", &hour(hours)]);
        farm.count("alerts WHERE resolved_at IS NULL")
    };
    assert_eq!([open_at(5), open_at(7)], [0, 1]);
    farm.write("nodes.csv", format!("node_id,lon,lat,until\nn0,15,52,{}\n", hour(30)));
    assert_eq!([open_at(29), open_at(31)], [1, 0]);
}

fn problems(farm: &Farm) -> Vec<String> {
    let rows = farm.sql("SELECT subject || ': ' || problem AS line FROM problems ORDER BY 1");
    rows.iter().map(|row| row["line"].as_str().unwrap().to_string()).collect()
}

#[test]
fn a_probe_that_reads_only_zero_has_failed_and_one_in_frozen_soil_has_not() {
    let (receiver, farm) = (Receiver::new(), Farm::new(DRY_RULE));
    let row = |hours: i64| {
        let (time, dying) = (hour(hours), if hours < 2 { 0.1 } else { 0.0 });
        format!(
            "out,{time},10,{dying},8\nice,{time},10,0.05,-4\n\
             two,{time},10,0.3,8\ntwo,{time},30,{},8\n",
            dying * 3.0
        )
    };
    let header = "node_id,time,depth_cm,moisture,soil_temperature\n";
    farm.write("inbox/probes/a.csv", format!("{header}{}", (0..=10).map(row).collect::<String>()));
    let run = |hours| farm.ok(&["run", "--once", "--now", &hour(hours)]);
    run(10);
    let [out, two] = &problems(&farm)[..] else { panic!("{:?}", problems(&farm)) };
    assert_has(out, "node out at 10 cm has failed: it reads 0");
    assert_has(two, "node two at 30 cm has failed");

    let silent = "[[alerts]]\nname = 'silent'\nsilent_for = '6h'\n";
    farm.write("farm.toml", format!("{DRY_RULE}{silent}{}", receiver.settings("webhook")));
    assert_has(&run(10), "no trusted reading for over 6 hours");
    let open = "SELECT rule, subject, depth_cm FROM alerts WHERE resolved_at IS NULL ORDER BY 1, 2";
    assert_eq!(farm.lines(open), ["dry,out,10.0", "silent,out,", "silent,two,30.0"]);
    let mut heard = receiver.heard();
    heard.sort();
    assert_eq!(heard, ["firing dry out", "firing silent out", "firing silent two"]);

    farm.write(
        "inbox/probes/b.csv",
        format!("{header}out,{0},10,0.3,8\ntwo,{0},30,0.3,8\n", hour(11)),
    );
    run(11);
    assert_eq!((farm.lines(open), problems(&farm)), (vec![], vec![]));
}

#[test]
fn a_rule_that_cannot_fire_is_a_problem_until_it_can() {
    let new = Farm::unmade();
    new.ok(&["init", new.root().to_str().unwrap()]);
    new.run();
    assert_eq!(problems(&new), [""; 0]);

    let dry = |name: &str, scope: &str| format!("{}{scope}\n", DRY_RULE.replace("dry", name));
    let roots = "[[alerts]]\nname = 'roots'\nproperty = 'moisture'\nlimit = 'FAO-56'\n";
    let scoped = [
        dry("deep", "depth_cm = [20, 50]"),
        dry("east", "fields = 'f01'"),
        dry("fine", "nodes = 'N0'\nfields = 'f00'\ndepth_cm = 20"),
        dry("named", "nodes = 'n1'"),
    ];
    let farm = farm(&format!("{}{roots}", scoped.concat()));
    farm.write("inbox/probes/a.csv", format!("{PROBE_HEADER}n0,{},0.3\n", hour(0)));
    farm.run();
    let causes = [
        "rule deep: The rule \"deep\" cannot fire at 50 cm",
        "\"east\" cannot fire in field f01",
        "\"named\" cannot fire at node n1",
        "\"roots\" cannot fire at node n0 in field f00. The texture is unknown",
    ];
    let found = problems(&farm);
    assert_eq!(found.len(), causes.len(), "{found:?}");
    found.iter().zip(causes).for_each(|(problem, cause)| assert_has(problem, cause));

    farm.write(
        "farm.toml",
        format!("{}{roots}texture = 'loam'\nroot_depth_cm = 60\n", scoped.concat()),
    );
    farm.write(
        "inbox/probes/b.csv",
        format!("node_id,time,depth_cm,moisture\nn1,{},50,0.3\n", hour(0)),
    );
    farm.run();
    assert_eq!(problems(&farm), [""; 0]);
}

#[test]
fn an_offset_applies_to_a_probe_and_does_not_hide_one_that_is_out_of_the_soil() {
    let farm = Farm::new("");
    farm.write("nodes.csv", include_str!("../cases/notices/nodes.csv"));
    farm.write("inbox/probes/offset.csv", include_str!("../cases/notices/offset.csv"));
    farm.write("inbox/probes/later.csv", format!("{PROBE_HEADER}off,{},0\n", hour(400)));
    farm.run();
    let readings = farm.lines("SELECT moisture, flags FROM readings ORDER BY time");
    assert_eq!(readings, ["0.23,", "0.0,out_of_soil"]);
}

#[test]
fn an_impossible_temperature_leaves_its_moisture_untrusted() {
    let farm = Farm::new(DRY_RULE);
    farm.write("inbox/probes/wrap.csv", include_str!("../cases/notices/wrap.csv"));
    farm.run();
    let query = "SELECT moisture, soil_temperature, flags, trusted FROM readings ORDER BY time";
    assert_eq!(farm.lines(query), ["0.28,0.4,,true", "0.07,,bad_temperature,false"]);
    assert_eq!(farm.count("alerts"), 0);
}
