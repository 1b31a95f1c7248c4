//! Makes the reference pages of tables and settings, and checks that those in `docs/` are current.

use std::fmt::Write;
use std::mem::take;

use soilflow_settings::Settings;

use super::{in_checkout, read};
use crate::support::Farm;

const RENEW: &str = "SOILFLOW_RENEW=1 cargo test --workspace --test end_to_end manual::generated";

fn assert_is_current(page: &str, body: &str) {
    let made = format!("<!-- Made from the code's doc comments by: {RENEW} -->\n\n{body}");
    if std::env::var_os("SOILFLOW_RENEW").is_some() {
        std::fs::write(in_checkout(page), &made).unwrap();
    }
    assert!(read(page) == made, "{page} is stale. Renew it with:\n{RENEW}");
}

fn row(cells: &[&str]) -> String {
    cells.iter().fold("|".into(), |row, cell| format!("{row} {} |", cell.replace('|', "\\|")))
}

#[test]
fn the_page_of_tables_is_current() {
    let mut page = "# Tables\n\n\
        Start with [`latest`](#latest). Tables hold current rows only, and a missing value is NULL. \
        [SQL](sql.md) says how to query them, and [what to trust](sql.md#intervals-and-trust). \
        The table `columns` has these meanings too.\n"
        .to_string();
    let columns = Farm::new("").sql(
        "SELECT * FROM columns JOIN information_schema.columns AS typed \
         USING (table_name, column_name) ORDER BY table_name, ordinal_position",
    );
    for column in &columns {
        let cell = |name: &str| column[name].as_str().unwrap_or_default();
        if column["ordinal_position"] == 0 {
            let (table, meaning) = (cell("table_name"), cell("table_description"));
            let head = "| Column | Type | Unit | Meaning |\n|---|---|---|---|";
            writeln!(page, "\n## `{table}`\n\n{meaning}\n\n{head}").unwrap();
        }
        let name = format!("`{}`", cell("column_name"));
        let kind = match cell("data_type").split('(').next().unwrap() {
            "Utf8" => "text".into(),
            "Float64" => "double".into(),
            "Int64" => "integer".into(),
            other => other.to_lowercase(),
        };
        writeln!(page, "{}", row(&[&name, &kind, cell("unit"), cell("description")])).unwrap();
    }
    assert_is_current("docs/tables.md", &page);
}

/// Each section of `farm.toml`: its header, the structs that it is read into, and the least that
/// makes it valid. A struct is named after its file in `schemas/settings/src`.
const SECTIONS: &[(&str, &str, &str)] = &[
    ("", "lib:Settings", ""),
    ("[[alerts]]", "alerts:Section", "name = 'a'\nproperty = 'k'\nbelow = 1"),
    ("[notify]", "notify:Notify", ""),
    ("[[notify.to]]", "notify:Section", "name = 'a'\nslack = { env = 'A' }"),
    ("[server]", "server:Server", ""),
    ("[[server.users]]", "server:ServerUser", "name = 'a'\ntoken = { env = 'A' }\nrole = 'viewer'"),
    (
        "[base_map]",
        "base_map:BaseMap",
        "url = 'https://example.org/{z}/{x}/{y}'\nattribution = 'a'",
    ),
    ("[water]", "water:Water", ""),
    ("[water.fields.NAME]", "water:FieldWater", ""),
    ("[water.nodes.NAME]", "water:NodeWater", ""),
    ("[maps]", "lib:Maps", ""),
    ("[zones]", "../../records/src/recipes:ZoneRecipe zones:Zones", ""),
    (
        "[[recommendations]]",
        "recommendations:Recommendation",
        "name = 'a'\nproduct = 'a'\nunit = 'kg/ha'\nrate = '1'",
    ),
    ("[[mappings]]", "mapping:Mapping", "kind = 'probes'"),
    ("[[mappings.depths]]", "mapping:DepthColumns", "depth_cm = 5"),
    ("[nodes]", "lib:Nodes", ""),
    ("[scenes]", "scenes:Scenes", ""),
    ("[[scenes.searches]]", "scenes:Search", "url = 'https://example.org'\ncollection = 'a'"),
    ("[photos]", "photos:Photos", ""),
    ("[resnet]", "photos:Resnet", ""),
    ("[mqtt]", "mqtt:Mqtt", "broker = 'mqtt://example.org'"),
    ("[kafka]", "kafka:Kafka", "brokers = 'example.org'"),
    ("[storage]", "storage:Bucket", "url = 's3://a'"),
];

/// A struct or one of its fields.
struct Item {
    name: String,
    is_optional: bool,
    comment: String,
    attributes: String,
}

/// A struct and then its fields, from source that rustfmt has laid out.
fn items(file_and_name: &str) -> Vec<Item> {
    let (file, name) = file_and_name.split_once(':').unwrap();
    let (mut items, mut comment, mut attributes) = (Vec::new(), Vec::new(), String::new());
    let source = read(format!("schemas/settings/src/{file}.rs"));
    for line in source.lines().map(str::trim) {
        if let Some(words) = line.strip_prefix("/// ") {
            comment.push(words);
        } else if line.starts_with(['#', '/']) {
            attributes.push_str(line);
        } else if line == "}" && !items.is_empty() {
            return items;
        } else {
            let (comment, attributes) = (take(&mut comment).join(" "), take(&mut attributes));
            let (field, kind) = line.split_once(": ").unwrap_or_default();
            if !items.is_empty() || line.ends_with(&format!("struct {name} {{")) {
                let renamed =
                    attributes.split("rename = \"").nth(1).and_then(|rest| rest.split('"').next());
                let name = renamed.or(field.rsplit(' ').next()).unwrap().into();
                items.push(Item {
                    name,
                    is_optional: kind.starts_with("Option"),
                    comment,
                    attributes,
                });
            }
        }
    }
    panic!("there is no struct {file_and_name}")
}

/// The keys that the parser says it takes in place of an unknown one in these settings.
fn keys_expected_in(settings: &str) -> Vec<String> {
    let message =
        Settings::parse(settings).err().map(|error| error.to_string()).unwrap_or_default();
    let expected = message.split_once("unknown field `unknown`").unwrap_or_default().1;
    expected.split('`').skip(1).step_by(2).map(String::from).collect()
}

#[test]
fn the_page_of_settings_is_current_and_has_every_key_and_true_defaults() {
    let mut page = "# Settings\n\n\
        These are the keys of `farm.toml`. [Edits take effect](operations.md#the-farms-own-files) \
        while soilflow runs. A span of time is written as `\"90m\"`, `\"12h\"` or `\"2d\"`. \
        A token, a password or a destination's URL is written out, or read from the environment \
        with `{ env = \"NAME\" }`.\n"
        .to_string();
    for (header, structs, least) in SECTIONS {
        let mut structs = structs.split(' ').map(items);
        let mut keys = structs.next().unwrap();
        let title = if header.is_empty() { "At the top".into() } else { format!("`{header}`") };
        let head = "| Key | Default | Meaning |\n|---|---|---|";
        writeln!(page, "\n## {title}\n\n{}\n\n{head}", keys.remove(0).comment).unwrap();
        keys.extend(structs.flatten().filter(|key| !key.name.is_empty()));

        let parent = if header.starts_with("[[mappings.") { "[[mappings]]" } else { "" };
        let with = |line: &str| format!("{parent}\n{header}\n{least}\n{line}");
        let is_section = |key: &str| {
            let path = format!("{}.{key}", header.trim_matches(['[', ']']));
            let mut paths = SECTIONS.iter().map(|(header, ..)| header.trim_matches(['[', ']']));
            paths.any(|other| other.trim_end_matches(".NAME") == path.trim_start_matches('.'))
        };
        keys.retain(|key| !key.comment.is_empty());
        let expected = keys_expected_in(&with("unknown = 0"));
        assert!(!expected.is_empty() || *header == "[kafka]", "{title} takes unknown keys");
        for name in expected {
            let alias = format!("alias = {name:?}");
            let is_it = |key: &Item| key.name == name || key.attributes.contains(&alias);
            let is_listed = keys.iter().any(is_it) || is_section(&name);
            assert!(is_listed, "`{name}` under {title} needs a doc comment");
        }
        for Item { name, is_optional, comment, .. } in
            keys.iter().filter(|key| !is_section(&key.name))
        {
            for table in ["{ unknown = 0 }", "[{ unknown = 0 }]", "{ NAME = { unknown = 0 } }"] {
                let inner = keys_expected_in(&with(&format!("{name} = {table}")));
                assert!(inner.is_empty(), "add `{name}` under {title} to SECTIONS");
            }
            let (meaning, default) = comment.split_once(" Default: ").unwrap_or((comment, ""));
            let default = default.trim_end_matches('.');
            // An option's default is applied where it is used, so it cannot be seen here.
            if default.starts_with('`') && default.matches('`').count() == 2 && !is_optional {
                let set =
                    Settings::parse(&with(&format!("{name} = {}", default.trim_matches('`'))));
                let unset = Settings::parse(&with(""));
                assert!(set.unwrap() == unset.unwrap(), "{default} is not the default of `{name}`");
            }
            writeln!(page, "{}", row(&[&format!("`{name}`"), default, meaning])).unwrap();
        }
    }
    assert_is_current("docs/settings.md", &page);
}
