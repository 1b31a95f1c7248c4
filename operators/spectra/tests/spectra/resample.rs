use soilflow_records::Band;
use soilflow_spectra::{Features, Resampler};

use crate::{SENTINEL_2, at, every, sensor, strip, table};

fn resample(from: &[Band], to: &[Band], reflectance: impl Fn(f64) -> f64) -> Vec<f32> {
    let spectrum: Vec<f32> = from.iter().map(|b| reflectance(b.wavelength_nm.0) as f32).collect();
    let features = Features::of(from, &strip(&[spectrum])).expect("features");
    features.resampled(&Resampler::new(from, to).expect("covered")).expect("matching").mean
}

fn assert_keeps_a_ramp(from: &[Band], to: &[Band], within_nm: f64) {
    for (band, value) in to.iter().zip(resample(from, to, |nm| nm / 1e4)) {
        let found_nm = f64::from(value) * 1e4;
        assert!((found_nm - band.wavelength_nm.0).abs() <= within_nm, "{band:?}: {found_nm}");
    }
}

fn refusal(from: &[Band], to: &[Band]) -> String {
    Resampler::new(from, to).expect_err("not covered").to_string()
}

#[test]
fn a_gaussian_line_widens_as_the_closed_form_says() {
    let line = |nm: f64| (-4.0 * ((nm - 1000.0) / 30.0).powi(2)).exp2();
    let wanted = sensor(&[(1000.0, 40.0), (1025.0, 40.0)]);
    // Widths of 30 and 40 nm make one of 50 nm, with the same area.
    let found = resample(&every(1, 800, 1200), &wanted, line);
    assert!((found[0] - 0.6).abs() < 1e-3 && (found[1] - 0.3).abs() < 1e-3, "{found:?}");
}

#[test]
fn a_ramp_stays_a_ramp_in_any_order() {
    let mut reversed = every(2, 350, 2500);
    reversed.reverse();
    assert_keeps_a_ramp(&reversed, &sensor(&SENTINEL_2), 0.1);
    assert_keeps_a_ramp(&every(10, 400, 1000), &every(7, 403, 990), 0.21);
    assert_keeps_a_ramp(&sensor(&SENTINEL_2), &at([865.0, 665.0, 492.0]), 0.001);
}

#[test]
fn a_sister_satellite_is_taken_band_for_band() {
    let sister = sensor(&SENTINEL_2.map(|(nm, fwhm)| (nm - 0.02 * fwhm, fwhm + 1.0)));
    let source = sensor(&SENTINEL_2);
    assert_eq!(resample(&source, &sister, f64::sqrt), resample(&source, &source, f64::sqrt));
    assert!(!Resampler::new(&source, &sister).unwrap().blurs());
}

#[test]
fn gaps_ends_and_coarse_bands_are_refused_by_name() {
    let (full, mut gapped) = (every(10, 400, 2400), every(10, 400, 2000));
    gapped.retain(|band| !(1350.0..=1450.0).contains(&band.wavelength_nm.0));
    gapped.retain(|band| band.wavelength_nm.0 != 760.0);
    assert!(refusal(&gapped, &full).ends_with("at 1350 to 1450 nm, 2010 to 2400 nm"));
    assert!(refusal(&sensor(&SENTINEL_2), &every(3, 462, 600)).ends_with("462 to 600 nm"));
    assert!(refusal(&every(5, 400, 1000), &sensor(&SENTINEL_2)).ends_with("1614 to 2202 nm"));
    assert!(refusal(&[], &at([665.0])).ends_with("at 665 nm"));

    let partial = Resampler::onto_covered(&every(5, 400, 1000), &sensor(&SENTINEL_2)).unwrap();
    assert_eq!(partial.bands(), sensor(&SENTINEL_2[..8]));
    assert!(Resampler::onto_covered(&every(5, 400, 1000), &at([2200.0])).is_err());
}

#[test]
fn only_coarser_bands_blur() {
    let (fine, coarse) = (every(3, 450, 900), every(9, 450, 900));
    assert!(Resampler::new(&coarse, &fine).unwrap().blurs());
    assert!(!Resampler::new(&fine, &coarse).unwrap().blurs());
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_lab_library_maps_onto_real_sensors() {
    let header = table("limesoda-ssp460/samples.csv").0;
    let lab = at(header.iter().filter_map(|name| name.strip_prefix("wl_")?.parse().ok()));
    for name in ["enmap", "prisma", "emit", "desis", "zy1_ahsi_166"] {
        let rows = table(&format!("band-tables/{name}.csv")).1;
        let pairs: Vec<_> =
            rows.iter().map(|row| (row[row.len() - 2], row[row.len() - 1])).collect();
        let bands = sensor(&pairs);
        let covered = Resampler::onto_covered(&lab, &bands).unwrap().bands().to_vec();
        assert!(covered.len() + 3 >= bands.len(), "{name}: {} of {}", covered.len(), bands.len());
        assert_keeps_a_ramp(&lab, &covered, 4.0);
        assert_keeps_a_ramp(&bands, &covered, 0.001);
        assert!(!Resampler::new(&bands, &covered).unwrap().blurs());
    }
}
