//! The trained mask of bare soil, on simulated land cover.

use soilflow_map_model::SoilMask;
use soilflow_records::Patch;

use crate::farm::{Farm, bands, pixel};

/// Bare soil, a crop, or concrete, which the index rules take for soil.
fn cover(farm: &mut Farm, kind: u32) -> Vec<f32> {
    let soil = farm.spectrum(40.0);
    let reflectance = |(band, soil): (usize, &f32)| match kind % 3 {
        0 => *soil,
        1 => 0.3 * soil + if (38..95).contains(&band) { 0.35 } else { 0.02 },
        _ => 0.2 + 0.3 * soil,
    };
    soil.iter().enumerate().map(reflectance).collect()
}

fn train(polygons: u32, is_bare: fn(u32) -> bool) -> Result<SoilMask, String> {
    let mut farm = Farm::new(1);
    let polygon: Vec<u32> = (0..polygons * 20).map(|pixel| pixel / 20).collect();
    let pixels: Vec<_> = polygon.iter().map(|&number| cover(&mut farm, number)).collect();
    let labels: Vec<bool> = polygon.iter().copied().map(is_bare).collect();
    SoilMask::train(&bands(), &pixels, &labels, &polygon).map_err(|error| error.to_string())
}

#[test]
fn it_keeps_soil_and_drops_what_the_index_rules_miss() {
    let mask = SoilMask::from_bytes(&train(12, |n| n % 3 == 0).unwrap().to_bytes()).unwrap();
    assert!(mask.accuracy() > 0.98);
    let (mut farm, mut bands) = (Farm::new(2), bands());
    let mut pixels = [0, 1, 2, 0, 0].map(|kind| cover(&mut farm, kind));
    pixels[4].fill(f32::NAN);
    bands.reverse();
    let reflectance = (0..166).rev().flat_map(|band| pixels.iter().map(move |p| p[band])).collect();
    let mut patch =
        Patch { height: 1, width: 5, reflectance, usable: vec![true, true, true, false, true] };
    let mut by_rules = patch.clone();
    mask.keep_bare_soil(&bands, &mut patch).unwrap();
    assert_eq!(patch.usable, [true, false, false, false, false]);
    soilflow_spectra::keep_bare_soil(&bands, &mut by_rules).unwrap();
    assert!(by_rules.usable[2]);

    for (bands, values) in [(&bands[90..], 76), (&bands[..], 1)] {
        let refusal = mask.keep_bare_soil(bands, &mut pixel(vec![0.2; values])).unwrap_err();
        assert!(refusal.to_string().contains("lacks bands"));
    }
}

#[test]
fn labels_that_only_name_polygons_score_no_better_than_chance() {
    assert!(train(12, |n| n < 6).unwrap().accuracy() < 0.6);
}

#[test]
fn each_class_needs_two_polygons() {
    assert!(train(3, |n| n == 0).unwrap_err().contains("2 polygons of bare soil"));
}
