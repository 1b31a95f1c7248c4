use soilflow_records::{Band, Patch};
use soilflow_spectra::{
    BareSoilError, Features, Resampler, keep_bare_soil, keep_cloudless, mistaken_for_soil,
};

use crate::{SENTINEL_2, at, data, every, sensor, strip, table};

const WAVELENGTHS_NM: [f64; 7] = [560.0, 665.0, 842.0, 1610.0, 2030.0, 2100.0, 2200.0];
/// Typical reflectances, made up for these tests.
const COVERS: [(&str, [f32; 7]); 6] = [
    ("soil", [0.12, 0.17, 0.24, 0.33, 0.31, 0.32, 0.29]),
    ("crop", [0.08, 0.04, 0.45, 0.22, 0.07, 0.09, 0.11]),
    ("water", [0.08, 0.06, 0.05, 0.01, 0.01, 0.01, 0.01]),
    ("shadow", [0.02, 0.025, 0.03, 0.03, 0.03, 0.03, 0.03]),
    ("straw", [0.20, 0.28, 0.38, 0.45, 0.33, 0.26, 0.30]),
    ("gap", [f32::NAN; 7]),
];

fn kept(bands: &[usize]) -> Result<Vec<&'static str>, BareSoilError> {
    let pixels = COVERS.map(|(_, spectrum)| bands.iter().map(|&b| spectrum[b]).collect::<Vec<_>>());
    let mut patch = strip(&pixels);
    keep_bare_soil(&at(bands.iter().map(|&band| WAVELENGTHS_NM[band])), &mut patch)?;
    Ok(COVERS.iter().zip(patch.usable).filter(|(_, kept)| *kept).map(|(c, _)| c.0).collect())
}

#[test]
fn each_set_of_bands_removes_what_it_can_tell_from_soil() {
    assert_eq!(kept(&[0, 1, 2, 3, 4, 5, 6]).unwrap(), ["soil"]);
    assert_eq!(kept(&[6, 3, 2, 1, 0]).unwrap(), ["soil"]);
    assert_eq!(kept(&[0, 1, 2]).unwrap(), ["soil", "straw"]);
    assert_eq!(kept(&[0, 1]).unwrap(), ["soil", "shadow", "straw"]);
    assert_eq!(kept(&[2, 3]), Err(BareSoilError::NoIndex));
}

#[test]
fn masked_soil_stays_masked_and_a_wrong_size_is_refused() {
    let mut patch = Patch { usable: vec![false, true], ..strip(&[COVERS[0].1; 2]) };
    keep_bare_soil(&at(WAVELENGTHS_NM), &mut patch).unwrap();
    assert_eq!(patch.usable, [false, true]);
    assert_eq!(keep_bare_soil(&at([665.0, 842.0]), &mut patch), Err(BareSoilError::Shape));
}

#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_soils_count_as_bare() {
    let share_kept = |bands: &[Band], spectra: &[Vec<f32>]| {
        let mut patch = strip(spectra);
        keep_bare_soil(bands, &mut patch).unwrap();
        patch.usable.iter().filter(|&&kept| kept).count() as f64 / spectra.len() as f64
    };
    for (set, first) in [("peru-metals", 8), ("limesoda-ssp460", 3)] {
        let (header, rows) = table(&format!("{set}/samples.csv"));
        let bands =
            at(header[first..].iter().map(|h| h.trim_start_matches("wl_").parse().unwrap()));
        let spectra: Vec<Vec<f32>> = rows
            .iter()
            .map(|row| row[first..].iter().map(|&v| v as f32 / 100.0).collect())
            .collect();
        let resampler = Resampler::onto_covered(&bands, &sensor(&SENTINEL_2)).unwrap();
        let resample = |spectrum| Features::of(&bands, &strip(&[spectrum]))?.resampled(&resampler);
        let coarse: Vec<Vec<f32>> = spectra.iter().map(|s| resample(s).unwrap().mean).collect();
        let shares = [share_kept(&bands, &spectra), share_kept(resampler.bands(), &coarse)];
        println!("{set}: {shares:.3?} kept in the lab's bands and in Sentinel-2's");
        assert!(shares.iter().all(|&share| share > 0.9), "{set}: {shares:?}");
    }
}

#[test]
fn bands_say_what_they_would_mistake_for_soil() {
    assert_eq!(mistaken_for_soil(&sensor(&SENTINEL_2)), None);
    assert_eq!(mistaken_for_soil(&every(10, 460, 940)), None);
    assert_eq!(mistaken_for_soil(&at([490.0, 565.0, 665.0, 865.0])), Some("crop residue"));
    assert_eq!(mistaken_for_soil(&every(10, 1000, 2400)), Some("cloud"));
}

#[test]
fn cloud_is_white_and_pale_soil_brightens_beyond_the_visible() {
    let (cloud, thin, marl) = ([0.6, 0.6, 0.38], [0.25, 0.29, 0.3], [0.37, 0.47, 0.58]);
    let mut patch = strip(&[cloud, thin, marl, [0.1, 0.17, 0.29], [0.05, 0.05, 0.05]]);
    keep_cloudless(&at([490.0, 665.0, 2190.0]), &mut patch).unwrap();
    assert_eq!(patch.usable, [false, false, true, true, true]);
}

/// The rules were chosen on the first, third and so on of each cover's blocks of four rows. The
/// bounds are what NBR2 or the cellulose index reach alone.
#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn real_residue_is_dropped_and_real_soil_is_kept() {
    let mut file = csv::Reader::from_path(data("earthlib-cover/spectra.csv")).unwrap();
    let bands = at(file.headers().unwrap().iter().skip(5).map(|nm| nm.parse().unwrap()));
    let rows: Vec<_> = file.records().map(Result::unwrap).collect();
    let (_, enmap) = table("band-tables/enmap.csv");
    let enmap: Vec<_> = enmap.iter().map(|band| (band[0], band[1])).collect();
    for (name, onto, most_residue, most_soil) in
        [("Sentinel-2", sensor(&SENTINEL_2), 0.47, 0.19), ("EnMAP", sensor(&enmap), 0.07, 0.02)]
    {
        let resampler = Resampler::onto_covered(&bands, &onto).unwrap();
        let share_passed = |cover: &str| {
            let of_cover = rows.iter().filter(|row| &row[1] == cover).enumerate();
            let resample = |(_, row): (usize, &csv::StringRecord)| {
                let fine: Vec<f32> =
                    row.iter().skip(5).map(|value| value.parse().unwrap()).collect();
                Features::of(&bands, &strip(&[fine])).unwrap().resampled(&resampler).unwrap().mean
            };
            let held_out: Vec<_> =
                of_cover.filter(|(row, _)| row / 4 % 2 == 1).map(resample).collect();
            let mut patch = strip(&held_out);
            keep_cloudless(resampler.bands(), &mut patch).unwrap();
            keep_bare_soil(resampler.bands(), &mut patch).unwrap();
            let passed = patch.usable.iter().filter(|&&kept| kept).count();
            println!("{name}: {passed} of {} {cover} pass", held_out.len());
            passed as f64 / held_out.len() as f64
        };
        let (residue, soil) = (share_passed("npv"), 1.0 - share_passed("bare"));
        assert!(residue <= most_residue && soil <= most_soil, "{name}: {residue} and {soil}");
        assert_eq!(share_passed("vegetation"), 0.0);
    }
}
