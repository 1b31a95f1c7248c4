//! The shipped model's moisture.

use soilflow_node_model::{Moisture, NodeModel};
use soilflow_records::{Curve, MoistureCurve, Real, real};

use crate::{failed_modules, loam};

const CURVES: [Option<Curve>; 4] = [None, Some(Curve::Lab), Some(Curve::Topp), Some(Curve::Soilx)];

fn moisture(
    permittivity: Option<(f64, f64)>,
    volts: Option<[Real; 7]>,
    curve: Option<Curve>,
) -> Option<Moisture> {
    let curve = MoistureCurve { curve, offset: real(0.0) };
    NodeModel::shipped().moisture(permittivity, volts.as_ref(), curve)
}

fn given(permittivity: f64, curve: Option<Curve>) -> Moisture {
    moisture(Some((permittivity, 0.0)), None, curve).expect("a finite permittivity has a moisture")
}

fn width(moisture: Moisture) -> f64 {
    moisture.estimate.high.0 - moisture.estimate.low.0
}

#[test]
fn published_curves_give_their_published_values() {
    let topp = given(20.0, Some(Curve::Topp));
    assert!((topp.estimate.value.0 - 0.3454).abs() < 1e-12);
    let soilx = given(16.0, Some(Curve::Soilx));
    assert!((soilx.estimate.value.0 - 0.2794).abs() < 1e-12);
    assert_eq!([topp.method, soilx.method, given(16.0, None).method], ["topp", "soilx", "lab"]);
}

#[test]
fn every_curve_rises_without_a_jump_and_is_validated_from_drought_to_saturation() {
    for curve in CURVES {
        let mut previous = 0.0;
        for tenths in 25..=450 {
            let estimate = given(f64::from(tenths) / 10.0, curve).estimate;
            assert!((0.0..0.02).contains(&(estimate.value.0 - previous)), "{curve:?} {tenths}");
            assert!(estimate.validated && estimate.low >= real(0.0));
            assert!(estimate.low <= estimate.value && estimate.value < estimate.high);
            previous = estimate.value.0;
        }
        assert!((0.5..=0.6).contains(&previous), "{curve:?} ends at {previous}");
    }
}

#[test]
fn air_and_water_are_not_validated_whatever_the_voltages() {
    for permittivity in [0.5, 1.0, 1.5, 65.0, 80.0, 1e6] {
        for (curve, sigma) in CURVES.into_iter().zip([30.0, 0.0, 0.1, 0.0]) {
            let moisture = moisture(Some((permittivity, sigma)), Some(loam(0.1)), curve).unwrap();
            assert!(!moisture.estimate.validated, "{permittivity} {curve:?}");
        }
    }
}

#[test]
fn failed_photodiodes_matter_only_without_a_permittivity() {
    for volts in failed_modules() {
        assert!(!moisture(None, Some(volts), None).unwrap().estimate.validated, "{volts:?}");
        assert_eq!(moisture(Some((15.0, 0.0)), Some(volts), None), Some(given(15.0, None)));
    }
}

#[test]
fn voltages_alone_see_a_drought_with_a_wider_interval() {
    let [dry, moist] = [0.33, 0.1].map(|volts| moisture(None, Some(loam(volts)), None).unwrap());
    assert!(dry.estimate.validated && dry.estimate.value.0 < 0.05);
    assert!(moist.estimate.validated && (moist.estimate.value.0 - 0.3).abs() < 0.05);
    assert_eq!(moist.method, "vnir");
    assert!(width(moist) > 1.2 * width(given(17.0, None)));
}

#[test]
fn a_noisy_permittivity_widens_the_interval_and_then_yields_to_voltages() {
    let noisy = |sigma, volts, curve| moisture(Some((16.0, sigma)), volts, curve).unwrap();
    // Equation 1 has slope 0.1138 / (2 √16) here.
    let added = 2.0 * 1.645 * 0.1138 / 8.0;
    let expected = width(given(16.0, Some(Curve::Soilx))).hypot(added);
    assert!((width(noisy(1.0, None, Some(Curve::Soilx))) - expected).abs() < 1e-4);
    assert_eq!(noisy(0.5, Some(loam(0.1)), None).method, "lab");
    assert_eq!(noisy(5.0, Some(loam(0.1)), None).method, "vnir");
    assert_eq!(noisy(5.0, Some(loam(0.1)), Some(Curve::Topp)).method, "topp");
    assert!(!noisy(10.0, None, None).estimate.validated);
}

#[test]
fn the_offset_moves_the_value_and_its_interval() {
    let curve = MoistureCurve { curve: None, offset: real(0.03) };
    let moved = NodeModel::shipped().moisture(Some((15.0, 0.0)), None, curve).unwrap().estimate;
    let plain = given(15.0, None).estimate;
    for shift in [moved.value - plain.value, moved.low - plain.low, moved.high - plain.high] {
        assert!((shift.0 - 0.03).abs() < 1e-12);
    }
}

#[test]
fn no_usable_input_gives_no_moisture() {
    assert_eq!(moisture(None, None, None), None);
    for bad in [f64::NAN, f64::INFINITY] {
        assert_eq!(moisture(Some((bad, 0.0)), Some(loam(bad)), None), None);
        assert_eq!(moisture(Some((15.0, bad)), Some(loam(0.1)), None).unwrap().method, "vnir");
    }
}
