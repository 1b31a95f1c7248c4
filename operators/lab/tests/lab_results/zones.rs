//! Composites of zones.

use geo::{MultiPolygon, Rect};
use soilflow_lab::{History, Land, ZoneOutlines, episodes, mean};
use soilflow_records::{Day, Limit, Place, Sample, Shared, real};

use crate::{DEGREE_M, at, composite, field, result};

/// Each zone's name, and its west and east edge in metres. The last two are of a later zoning.
const ZONES: [(&str, f64, f64); 4] =
    [("1", 0.0, 150.0), ("2", 150.0, 600.0), ("west", 0.0, 300.0), ("east", 300.0, 600.0)];

fn place(zone: &str) -> Place {
    Place::Zone { field: "north".into(), zone: zone.into(), zoning_id: None }
}

fn zone(day: i32, zone: &str, value: f64) -> Sample {
    result("ph", day, place(zone), value)
}

fn outlines() -> ZoneOutlines {
    let on_day = |day| {
        ZONES.map(|(name, west, east)| {
            let strip = Rect::new((west / DEGREE_M, 0.0), (east / DEGREE_M, 600.0 / DEGREE_M));
            ((Some(Day(day).start()), place(name)), Shared::new(MultiPolygon::from(strip)))
        })
    };
    [0, 10, 400].into_iter().flat_map(on_day).collect()
}

/// The field's mean, and how many samples count.
fn figures(samples: &[Sample], zones: &ZoneOutlines) -> (f64, usize) {
    let field = field();
    let land = Land::new(Some(&field), samples.len()).with_zones(zones);
    let history = History::new(&Vec::from_iter(samples), &land);
    let value = mean(history.current(), &land).value.unwrap().0;
    ((value * 100.0).round() / 100.0, history.current().len())
}

#[test]
fn a_zone_counts_by_its_area_and_replaces_what_lay_on_its_ground() {
    let first = [zone(0, "1", 5.0), zone(0, "2", 7.0)];
    let then = |later: &[Sample]| figures(&[&first, later].concat(), &outlines());
    assert_eq!(then(&[]), (6.5, 2));
    assert_eq!(then(&[zone(10, "1", 6.0)]), (6.75, 2));
    assert_eq!(then(&[zone(400, "1", 6.0)]), (6.75, 2));
    assert_eq!(then(&[zone(400, "west", 6.0), zone(400, "east", 6.4)]), (6.2, 2));
    assert_eq!(then(&[result("ph", 400, composite(), 6.1)]), (6.1, 1));

    let spots = [100.0, 400.0].map(|east| result("ph", 0, at(east, 300.0), 5.0));
    assert_eq!(figures(&[&spots[..], &[zone(400, "1", 6.0)]].concat(), &outlines()).1, 2);
    let with_typo = [zone(400, "1", 6.0), zone(400, "7", 6.0)];
    assert_eq!(figures(&[&spots[..], &with_typo].concat(), &outlines()).1, 3);
    let whole = result("ph", 0, composite(), 5.0);
    assert_eq!(figures(&[whole.clone(), zone(400, "1", 6.0)], &outlines()).1, 2);
    assert_eq!(figures(&[whole, zone(400, "1", 6.0), zone(400, "2", 6.0)], &outlines()), (6.0, 2));
}

#[test]
fn zones_whose_outlines_are_not_known_count_alike() {
    let samples = [zone(0, "1", 5.0), zone(0, "2", 7.0), zone(400, "Zone 1", 6.0)];
    assert_eq!(figures(&samples, &ZoneOutlines::new()), (6.5, 2));
}

#[test]
fn an_excess_in_a_zone_is_cleared_only_by_samples_of_its_ground() {
    let (field, zones) = (field(), outlines());
    let land = Land::new(Some(&field), 3).with_zones(&zones);
    let is_cleared = |later: &[Sample]| {
        let samples = [&[zone(0, "2", 8.5)], later].concat();
        let found = episodes(&Vec::from_iter(&samples), &land, &|_| Limit::Above(real(8.0)), None);
        found[0].resolved_at.is_some()
    };
    assert!(is_cleared(&[zone(400, "2", 7.0)]));
    assert!(is_cleared(&[zone(400, "west", 7.0), zone(400, "east", 7.0)]));
    assert!(!is_cleared(&[zone(400, "1", 7.0), result("ph", 400, composite(), 7.0)]));
    assert!(!is_cleared(&[zone(400, "east", 7.0)]));
}
