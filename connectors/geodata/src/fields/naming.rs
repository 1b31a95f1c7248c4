//! Which attribute names a field.

use std::collections::{BTreeMap, BTreeSet};

use super::features::Outline;

/// What farm software calls a field's name. A Shapefile cuts an attribute's name to ten letters.
const FIELD_NAMES: [&str; 17] = [
    "field_name",
    "fieldname",
    "field name",
    "field_nam",
    "fld_name",
    "field",
    "paddock_name",
    "paddock_na",
    "paddock",
    "schlagname",
    "schlag",
    "block_name",
    "fieldid",
    "paddock_id",
    "block_id",
    "field_no",
    "field_code",
];
const FARM_NAMES: [&str; 4] = ["farm_name", "farmname", "farm name", "farm"];
const CLIENT_NAMES: [&str; 5] = ["client_name", "client_nam", "client", "grower_nam", "grower"];

/// Whether an attribute in lower case holds a name that people gave.
pub(crate) fn is_name(key: &str) -> bool {
    key == "name" || FIELD_NAMES.contains(&key)
}

/// The field that each outline belongs to.
pub(super) fn names(outlines: &[Outline]) -> Vec<String> {
    // ArcGIS gives every new Shapefile an `Id`, which is 0 until someone fills it.
    let is_id_unfilled = outlines.iter().all(|outline| outline.attribute(&["id"]) == Some("0"));
    let keys: &[&str] =
        if is_id_unfilled { &["field_id", "name"] } else { &["field_id", "id", "name"] };

    let mut owners: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
    for outline in outlines {
        if let Some(name) = outline.attribute(&FIELD_NAMES) {
            owners.entry(name).or_default().insert(owner(outline));
        }
    }
    let given = |outline: &Outline| match (outline.attribute(keys), outline.attribute(&FIELD_NAMES))
    {
        (Some(id), None) => Some(id.to_owned()),
        (Some(id), Some(_)) if !is_guid(id) => Some(id.to_owned()),
        (_, Some(name)) => Some(qualified(name, owner(outline), &owners[name])),
        (None, None) => None,
    };
    let given: Vec<_> = outlines.iter().map(given).collect();

    let taken: BTreeSet<&String> = given.iter().flatten().collect();
    let numbered = |outline: &Outline| match outline.number.to_string() {
        number if taken.contains(&number) => format!("unnamed {number}"),
        number => number,
    };
    let name = |(given, outline): (&Option<String>, &Outline)| {
        given.clone().unwrap_or_else(|| numbered(outline))
    };
    given.iter().zip(outlines).map(name).collect()
}

/// A field's client and farm.
type Owner<'a> = (Option<&'a str>, Option<&'a str>);

fn owner(outline: &Outline) -> Owner<'_> {
    (outline.attribute(&CLIENT_NAMES), outline.attribute(&FARM_NAMES))
}

/// Two farms may each have a `North`. Then the name starts with whichever of its owners differ.
fn qualified(name: &str, (client, farm): Owner, all: &BTreeSet<Owner>) -> String {
    let client = client.filter(|_| all.iter().any(|other| other.0 != client));
    let farm = farm.filter(|_| all.iter().any(|other| other.1 != farm));
    [client, farm, Some(name)].into_iter().flatten().collect::<Vec<_>>().join("/")
}

/// Such as `8f14e45f-ceea-467f-a0e6-1b2c3d4e5f60`: a program's key, which no lab sheet repeats.
fn is_guid(id: &str) -> bool {
    let groups = id.trim_matches(['{', '}']).split('-');
    groups.clone().map(str::len).eq([8, 4, 4, 4, 12])
        && groups.flat_map(str::chars).all(|digit| digit.is_ascii_hexdigit())
}
