//! Formulas, the shipped examples, and the graph.

#![allow(clippy::unwrap_used)]

mod examples;

use std::sync::Arc;

use geo::Rect;
use soilflow_engine::Harness;
use soilflow_records::{Field, real, unit_of};
use soilflow_settings::{Recommendation, Settings};
use soilflow_tables::{FIELD_MEAN, ZONE_SAMPLES, ZoneEstimate};
use soilflow_zoning::{FieldSoil, ZoneSoil};

use crate::rate::{Calculator, FieldRates};
use crate::{Rate, RateTotal, Recommendations};

fn recommendation(rate: &str, more: &str) -> Recommendation {
    let text = format!(
        "[[recommendations]]\nname = 'r'\nproduct = 'P'\nunit = 'kg/ha'\nrate = \"\"\"{rate} \"\"\"\n{more}"
    );
    Settings::parse(&text).unwrap().recommendations.remove(0)
}

fn field(name: &str, attributes: &[(&str, &str)]) -> Field {
    let attributes = attributes.iter().map(|(key, value)| (key.to_string(), value.to_string()));
    let mut field = Field::new(name, Rect::new((0.0, 0.0), (0.01, 0.01)).into());
    field.attributes = Arc::new(attributes.collect());
    let [crop, land_use] = ["crop", "land_use"].map(|key| field.attribute(key).map(String::from));
    Field { crop, land_use, ..field }
}

fn value(property: &str, method: Option<&str>, value: f64) -> ZoneEstimate {
    ZoneEstimate {
        field_id: "a".into(),
        zone: 1,
        property: property.into(),
        value: Some(real(value)),
        low: None,
        high: None,
        unit: unit_of(property).into(),
        basis: "measured".into(),
        method: method.map(Into::into),
        depth_from_cm: None,
        depth_cm: None,
        samples: None,
        time: None,
        rests_on: ZONE_SAMPLES.into(),
        preferred: true,
    }
}

fn within(property: &str, [low, middle, high]: [f64; 3]) -> ZoneEstimate {
    ZoneEstimate { low: Some(real(low)), high: Some(real(high)), ..value(property, None, middle) }
}

/// Zone n has n hectares.
fn soil(field_id: &str, zones: Vec<Vec<ZoneEstimate>>) -> FieldSoil {
    let zone =
        |(zone, values)| ZoneSoil { zone, area_ha: real(zone as f64), outline: None, values };
    FieldSoil {
        field_id: field_id.into(),
        zoning_id: None,
        zones: (1..).zip(zones).map(zone).collect(),
    }
}

fn row(own: &Recommendation, attributes: &[(&str, &str)], values: &[ZoneEstimate]) -> Rate {
    let (field, soil) = (field("a", attributes), soil("a", vec![values.to_vec()]));
    FieldRates::new(own, Calculator::new(own).as_ref(), &field, &soil).zones.remove(0).0
}

/// The rate, or the reason.
fn rate(formula: &str, more: &str, values: &[ZoneEstimate]) -> Result<f64, String> {
    let attributes =
        [("crop", "Winter Wheat"), ("target_yield", "9,5"), ("cost", "high"), ("p", "9")];
    let row = row(&recommendation(formula, more), &attributes, values);
    assert_ne!(row.rate.is_some(), row.reason.is_some(), "{row:?}");
    row.rate.map(|rate| rate.0).ok_or_else(|| row.reason.unwrap())
}

#[test]
fn a_formula_gives_the_product_s_rate() {
    let cases = [
        ("7 * (6.7 - pH)", "", 3.5),
        ("7 * (6.7 - ph)", "round_to = 1", 4.0),
        ("6 - ph", "", 0.0),
        ("6 - ph", "min_rate = 20", 20.0),
        ("92", "nutrient_percent = 46", 200.0),
        ("92", "nutrient_percent = 46\nmax_rate = 175\nround_to = 50", 175.0),
        ("0.29", "round_to = 0.1", 0.3),
        ("7 / 2 * target_yield", "", 33.25),
        ("CASE lower(crop) WHEN 'winter WHEAT' THEN round(ph, 0) ELSE 1 END", "", 6.0),
        ("CASE WHEN crop LIKE '%wheat' THEN greatest(floor(ph), 2) END", "", 6.0),
        ("coalesce(seed_rate, 8) + coalesce(target_yield, 0)", "", 17.5),
    ];
    for (formula, more, expected) in cases {
        assert_eq!(
            rate(formula, more, &[value("ph", None, 6.2)]),
            Ok(expected),
            "{formula} {more}"
        );
    }
}

#[test]
fn what_is_not_known_gives_a_reason_and_never_0() {
    let bounded = |property, high: Option<f64>| ZoneEstimate {
        value: None,
        high: high.map(real),
        ..within(property, [0.0; 3])
    };
    let soil = [
        value("ph", None, 6.0),
        value("k", Some("mehlich-3"), 90.0),
        bounded("zn", Some(5.0)),
        bounded("mg", None),
    ];
    let cases = [
        ("greatest(0, 20 - p)", "", "no value of p"),
        ("coalesce(p, 0)", "", "no value of p"),
        ("seed_rate", "", "the field has no seed_rate"),
        ("CASE WHEN cost > 5 THEN 1 ELSE 0 END", "", "cost is \"high\""),
        (
            "k",
            "methods = { k = 'ammonium acetate' }",
            "k is by the method mehlich-3, and the formula asks for nh4oac",
        ),
        ("k_nh4oac", "", "k is by the method mehlich-3"),
        ("ph", "methods = { ph = 'cacl2' }", "names no method for ph"),
        ("CASE crop WHEN 'oats' THEN 1 END", "", "no number for crop = Winter Wheat"),
        ("1 / (ph - 6)", "max_rate = 5", "no number for ph = 6"),
        ("sqrt(5 - ph)", "", "the formula"),
        ("10 - zn", "", "zn is beyond the range"),
        ("mg", "", "mg is beyond the range"),
    ];
    for (formula, more, words) in cases {
        let reason = rate(formula, more, &soil).unwrap_err();
        assert!(reason.contains(words), "{formula}: {reason}");
    }
    assert_eq!(rate("CASE WHEN zn < 9 THEN 7 ELSE 0 END", "", &soil), Ok(7.0));
    assert_eq!(rate("k", "methods = { k = ['Mehlich III', 'olsen'] }", &soil), Ok(90.0));
}

#[test]
fn of_several_methods_it_takes_the_one_asked_for_or_else_the_best_founded() {
    let of_field = ZoneEstimate { rests_on: FIELD_MEAN.into(), ..value("p", None, 1.0) };
    let soil = [of_field, value("p", Some("bray-1"), 2.0), value("p_olsen", Some("olsen"), 3.0)];
    let asked = [
        ("p", ""),
        ("p_bray1", ""),
        ("p_olsen", ""),
        ("p", "methods.p = 'olsen'"),
        ("p", "methods.p = 'unstated'"),
    ];
    assert_eq!(
        asked.map(|(formula, more)| rate(formula, more, &soil).unwrap()),
        [2.0, 2.0, 3.0, 3.0, 1.0]
    );
}

#[test]
fn the_range_holds_for_formulas_that_turn_or_jump() {
    let soil = [within("ph", [5.0, 5.5, 7.0]), within("p", [10.0, 12.0, 30.0])];
    let cases = [
        ("10 * (7.5 - ph)", [5.0, 25.0]),
        ("100 * abs(2 * ph - 12.77)", [0.0, 277.0]),
        ("100 - 10 * power(3 * ph - 17.1, 2) / 9", [83.1, 100.0]),
        ("CASE WHEN ph > 6.501 AND ph < 6.502 THEN 90 ELSE 10 END", [10.0, 90.0]),
        ("200 - abs(p - 3 * ph)", [185.0, 200.0]),
    ];
    for (formula, expected) in cases {
        let Rate { low, high, .. } = row(&recommendation(formula, "round_to = 0.1"), &[], &soil);
        assert_eq!([low, high], expected.map(|end| Some(real(end))), "{formula}");
    }
    let partly = row(&recommendation("CASE WHEN ph < 6 THEN 3 END", ""), &[], &soil);
    assert!(partly.rate == Some(real(3.0)) && partly.high.is_none() && partly.note.is_some());
}

#[test]
fn a_formula_can_only_calculate() {
    let (deep, long) = ("1+".repeat(4900) + "1", "1 + ".repeat(6000));
    let refused = [
        "",
        "6 -",
        "2 ph",
        "'text'",
        "ph > 6",
        "NULL",
        "ph > 'low'",
        "1; DROP TABLE rates",
        "random()",
        "now()",
        "sum(ph)",
        "(SELECT 1)",
        "(SELECT max(value) FROM samples)",
        "(SELECT * FROM 'farm.csv')",
        "samples.value",
        "$1",
        "@@version",
        "length(repeat('x', 1000000000))",
        &deep,
        &long,
    ];
    for formula in refused {
        assert!(Calculator::new(&recommendation(formula, "")).is_err(), "{formula:.50}");
    }
    assert_eq!(rate(&("ph + ".repeat(39) + "ph"), "", &[value("ph", None, 6.0)]), Ok(240.0));
    assert!(Calculator::new(&recommendation("ph", "methods.p = 'olsen'")).is_err());
}

fn harness() -> Harness {
    Harness::new(|graph| {
        let fields = soilflow_places::derive(graph).fields;
        crate::derive(graph, &fields, graph.input(), graph.input(), graph.input());
    })
}

#[test]
fn totals_say_how_much_land_has_no_rate_and_changes_give_what_a_fresh_start_gives() {
    let zones =
        |ph| vec![vec![value("ph", None, ph)], vec![within("ph", [5.0, 6.0, 6.5])], Vec::new()];
    let lime =
        Recommendation { unit: "lb/ac".into(), ..recommendation("404.68564224 * (7 - ph)", "") };
    let others = [recommendation("target_yield", "fields = 'B'"), recommendation("ph +", "")];
    let mut harness = harness();
    harness.one_of([lime].into_iter().chain(others).map(|own| Recommendations::from([own])));
    harness.one_of([5.0, 6.9].map(|ph| soil("a", zones(ph)))).vary([soil("b", vec![Vec::new()])]);
    harness.vary([field("a", &[])]).one_of([field("b", &[]), field("b", &[("target_yield", "8")])]);

    let figures = |RateTotal { amount, low, high, area_ha, area_without_rate_ha, .. }| {
        [amount, low, high, Some(area_ha), Some(area_without_rate_ha)]
            .map(|it| it.map(|it| it.round()))
    };
    let totals: Vec<_> = harness.settle().rows().into_iter().map(figures).collect();
    assert_eq!(
        totals,
        [[4000.0, 3000.0, 6000.0, 3.0, 3.0].map(Some), [None, None, None, Some(0.0), Some(1.0)]]
    );
    harness.shuffle(1, 12);
}

#[test]
fn a_faulty_formula_and_a_name_that_nothing_has_are_problems_until_they_are_mended() {
    let mut harness = harness();
    harness.vary([field("a", &[("target_yield", "8")]), field("b", &[])]);
    harness.vary(["a", "b"].map(|id| soil(id, vec![Vec::new()])));
    for (formula, words) in
        [("7 - phh", "uses phh"), ("ph +", "cannot be worked out"), ("p * target_yield", "")]
    {
        harness.updates.set(Recommendations::from([recommendation(formula, "")]));
        let faults = harness.settle().faults();
        assert_eq!(faults.len(), usize::from(!words.is_empty()), "{faults:?}");
        assert!(
            faults.iter().all(|it| it.subject == "recommendation r" && it.problem.contains(words)),
            "{faults:?}"
        );
    }
}
