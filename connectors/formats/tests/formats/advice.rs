//! Advice, pasted as a user would paste it.

use soilflow_formats::{Context, Need, node_rows};
use soilflow_records::Kind;
use soilflow_settings::Settings;

use crate::{assert_says, context, layers, probes, under};

/// A mapping's lines once a message's are pasted in, each in place of the line with its key.
pub fn pasted(toml: &str, message: &str) -> String {
    let (_, lines) = message.split_once("farm.toml:\n").unwrap();
    let is_entry =
        |line: &&str| !["[[", "files =", "kind ="].iter().any(|own| line.starts_with(own));
    let new: Vec<_> = lines.lines().filter(is_entry).collect();
    let key = |line: &str| line.split(' ').next().map(String::from);
    let kept = toml.lines().filter(|old| !new.iter().any(|new| key(new) == key(old)));
    kept.chain(new.iter().copied()).collect::<Vec<_>>().join("\n")
}

/// Pasted advice must be valid, cure what it says it does, and leave nothing new to ask. Its
/// questions must set nothing, and so be asked again.
pub fn check(toml: &str, needs: &[Need], decode: impl FnOnce(&Context)) {
    if needs.is_empty() {
        return;
    }
    let advice = under(toml, |context| context.mapping_for(None, needs));
    let mended = pasted(toml, &advice);
    let again = under(&mended, |context| context.accounted(decode).1.needs);
    let settings = || needs.iter().flat_map(|need| &need.settings);
    for new in again.iter().flat_map(|need| &need.settings) {
        let was_asked = settings()
            .any(|old| old.question.is_some() && (&old.key, &old.name) == (&new.key, &new.name));
        assert!(was_asked, "{new:?} is still needed after pasting:\n{advice}");
    }
    if settings().all(|setting| setting.question.is_some()) {
        let mapping = |toml: &str| under(&format!("{toml}\n"), |context| context.mapping.cloned());
        assert_eq!(mapping(&mended), mapping(toml), "a question sets something:\n{advice}");
        assert!(!again.is_empty(), "a question is not asked again:\n{advice}");
    }
}

#[test]
fn what_a_file_proves_is_pasted_and_gives_the_right_values() {
    for file in [
        "LST_DATE,SOIL_MOISTURE_DAILY\n20260514,0.2\n",
        "when,vwc\n2026-05-14 00:00,0.2\n",
        "vwc,Tag,Stunde\n0.2,14.05.2026,00:00\n",
    ] {
        let rows = probes(file, &pasted("", &probes(file, "").unwrap_err())).unwrap();
        let record = &rows.records[0].1;
        assert_eq!((&*record.node_id, layers(&rows)), ("north", vec![(None, 0.2, None)]));
        assert_eq!(record.time.to_string(), "2026-05-14T00:00:00Z");
    }
}

#[test]
fn one_message_asks_for_all_that_a_file_lacks() {
    let file = "when,moisture,temp\n01/02/2026 06:00,25,68\n01/03/2026 06:00,26,69\n01/04/2026 06:00,27,70\n";
    let message = probes(file, "").unwrap_err();
    assert_says(
        &message,
        &[
            "\ncolumns = { time = \"when\" }",
            "\nconstants = { node_id = \"north\" }",
            "# date_order =",
            "# units = { moisture = \"%\", soil_temperature = \"F\" }",
        ],
    );
    assert_eq!(message.matches("[[mappings]]").count(), 1);
    let unanswered = pasted("", &message);
    assert_says(&probes(file, &unanswered).unwrap_err(), &["# date_order =", "# units ="]);
    let answered = unanswered.replace("# date_order", "date_order").replace("# units", "units");
    assert_eq!(layers(&probes(file, &answered).unwrap())[0], (None, 0.25, Some(20.0)));
}

#[test]
fn a_column_that_could_change_the_rest_is_read_or_ignored() {
    for (header, cell, answer) in [
        ("probe temp", "-3", "soil_temperature"),
        ("prairie temp", "-3", "soil_temperature"),
        ("T", "-3", "soil_temperature"),
        ("soil_temp_30cm", "-3", "soil_temperature"),
        ("installation depth", "30", "depth_cm"),
        ("z_cm", "30", "depth_cm"),
        ("port", "2", "depth_cm"),
    ] {
        let file = format!("node,time,vwc,{header}\na,2026-05-14,0.2,{cell}\n");
        let (read, ignored) =
            (format!("columns = {{ {answer} = {header:?} }}"), format!("ignore = [{header:?}]"));
        assert_says(
            &probes(&file, "").unwrap_err(),
            &[&format!("# {read}"), &format!("# {ignored}")],
        );
        assert_eq!(layers(&probes(&file, &ignored).unwrap()), [(None, 0.2, None)]);
        let (depth_cm, _, celsius) = layers(&probes(&file, &read).unwrap())[0];
        assert_eq!(depth_cm.or(celsius), cell.parse().ok());
    }
    let rows = probes("node,date,logger time,vwc\na,2026-05-14,06:30,0.2\n", "").unwrap();
    assert_says(&rows.rejects[0].reason, &["# columns = { time = \"logger time\" }"]);
    let harmless = "node,time,vwc,air_temp,PTemp_C,snow depth\na,2026-05-14,0.2,1,2,3\n";
    assert_eq!(layers(&probes(harmless, "").unwrap()), [(None, 0.2, None)]);
}

#[test]
fn a_date_under_another_name_is_only_asked_about() {
    let message = probes("node,installed,vwc\na,2025-04-01,0.3\n", "").unwrap_err();
    assert_says(&message, &["# columns = { time = \"installed\" }"]);
}

#[test]
fn a_constant_is_not_advised_for_other_files() {
    let settings = Settings::parse("[[mappings]]\nfiles = '*.csv'\ntime_zone = '-06:00'").unwrap();
    let context = Context { name: "east/log.csv", ..context(settings.mappings.first()) };
    let message =
        node_rows(Kind::Probes, b"time,vwc\n2026-05-14,0.2\n", None, 9, &context).unwrap_err();
    assert_says(&message, &["above the mapping that it has now"]);
    let own = Settings::parse(message.split_once(":\n").unwrap().1).unwrap();
    assert_eq!(own.mappings[0].time_zone, settings.mappings[0].time_zone);
    assert!(own.mapping(Kind::Probes, Some("east/log.csv"), None).is_some());
    assert!(own.mapping(Kind::Probes, Some("west/log.csv"), None).is_none());
}

#[test]
fn a_tension_is_never_a_moisture() {
    for header in ["Soil Moisture (cb)", "kPa Matric Potential", "soil_moisture_kPa"] {
        let file = format!("node,time,{header},VWC\na,2026-05-14,34,0.2\n");
        assert_eq!(crate::properties::shown(&probes(&file, "").unwrap()), "- 0.2 - - 34");
        let message = probes(&file, &format!("columns.moisture = '{header}'")).unwrap_err();
        assert!(message.contains("tension") && !message.contains("units ="), "{message}");
    }
}
