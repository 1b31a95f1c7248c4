//! The limits of fields.

use soilflow_lab::{chance_of_crossing, limit_for};
use soilflow_records::{Estimate, Limit, real};
use soilflow_settings::Threshold;

#[test]
fn the_standard_follows_ph_and_land_use_and_is_strictest_where_they_are_unknown() {
    let limit = |threshold, ph: Option<f64>, land_use| {
        limit_for(threshold, ph.map(real), land_use).value().0
    };
    let bands = [None, Some(5.5), Some(5.51), Some(6.500_000_1), Some(7.5), Some(7.6)];
    assert_eq!(
        bands.map(|ph| limit(Threshold::Gb15618Screening, ph, None)),
        [70.0, 70.0, 90.0, 90.0, 120.0, 170.0]
    );
    assert_eq!(
        bands.map(|ph| limit(Threshold::Gb15618Screening, ph, Some("Paddy"))),
        [80.0, 80.0, 100.0, 100.0, 140.0, 240.0]
    );
    assert_eq!(limit(Threshold::Gb15618Screening, Some(7.0), Some("non-paddy")), 120.0);
    assert_eq!(
        bands.map(|ph| limit(Threshold::Gb15618Intervention, ph, None)),
        [400.0, 400.0, 500.0, 500.0, 700.0, 1000.0]
    );
}

#[test]
fn the_chance_of_crossing_agrees_with_the_interval() {
    let estimate = Estimate::new(100.0, 80.0, 160.0, true).unwrap();
    for (limit, chance) in [(80.0, 0.95), (100.0, 0.5), (160.0, 0.05)] {
        assert!((chance_of_crossing(estimate, Limit::Above(real(limit))) - chance).abs() < 1e-6);
        assert!(
            (chance_of_crossing(estimate, Limit::Below(real(limit))) + chance - 1.0).abs() < 1e-6
        );
    }
}
