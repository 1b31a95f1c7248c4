//! Cloud and crop residue in scenes that come with no mask.

use soilflow_geodata::{SceneGrid, write_scene};
use soilflow_records::{Band, LonLat, real};

use crate::support::{Farm, data, land, read_csv};

/// A farm with a scene that shows a spectrum on each field of [`land`]. `pixel` also gets how far
/// east in its field it is, from 0 to 1.
fn farm(fields: usize, wavelengths: &[f64], pixel: impl Fn(usize, f64) -> Vec<f64>) -> Farm {
    let farm = Farm::new("");
    farm.write("fields.geojson", land::fields(fields));
    let bands: Vec<_> =
        wavelengths.iter().map(|nm| Band { wavelength_nm: real(*nm), fwhm_nm: None }).collect();
    let origin = LonLat { lon: real(15.0), lat: real(52.0) };
    let grid = SceneGrid { origin, pixel_m: 10.0, width: 7 * fields, height: 12 };
    let (path, time) = (farm.outside("scene.tif"), "2026-03-12T10:00:00Z".parse().unwrap());
    write_scene(path.as_ref(), grid, &bands, time, |place, values| {
        let east = (place.lon.0 - 15.0) / 0.001;
        let spectrum = pixel((east as usize).min(fields - 1), east.fract());
        values.iter_mut().zip(spectrum).for_each(|(value, given)| *value = given as f32);
    })
    .unwrap();
    farm.ok(&["send", "scenes", &path]);
    farm
}

#[test]
fn neither_cloud_nor_residue_reaches_spectra() {
    let soil = [0.09, 0.12, 0.16, 0.23, 0.33, 0.31];
    let cloud = [0.52, 0.53, 0.55, 0.58, 0.46, 0.35];
    let straw = [0.12, 0.20, 0.28, 0.38, 0.45, 0.30];
    let weathered = [0.10, 0.12, 0.15, 0.25, 0.40, 0.32];
    let farm = farm(5, &[490.0, 560.0, 665.0, 842.0, 1610.0, 2190.0], |field, east| {
        let half = if east < 0.5 { soil } else { cloud };
        [soil, cloud, straw, weathered, half][field].to_vec()
    });
    farm.run();
    let query = "SELECT clear_pixels > 0, bare_pixels > 0, round(clear_reflectance[1], 2) \
                 FROM spectra ORDER BY field_id";
    let expected =
        ["true,true,0.09", "false,false,", "true,false,0.12", "true,false,0.1", "true,true,0.09"];
    assert_eq!(farm.lines(query), expected);
}

/// Visible and near-infrared bands have no rule for residue, so the model must find it unfamiliar.
#[test]
#[ignore = "needs SOILFLOW_TEST_DATA"]
fn a_spectrometer_without_shortwave_bands_validates_no_estimate_on_real_residue() {
    const SAMPLED: usize = 60;
    const SOILS: usize = 80;
    let wavelengths: Vec<f64> = (0..24).map(|band| 470.0 + 20.0 * f64::from(band)).collect();
    let spectrum = |row: &std::collections::HashMap<String, String>, scale: f64| -> Vec<f64> {
        let bands = row.iter().filter_map(|(nm, value)| Some((nm.parse::<f64>().ok()?, value)));
        let nearest =
            |nm: &f64| bands.clone().min_by_key(|(own, _)| real((own - nm).abs())).unwrap();
        wavelengths.iter().map(|nm| nearest(nm).1.parse::<f64>().unwrap() * scale).collect()
    };
    let is_bare = |bands: &Vec<f64>| (bands[19] - bands[10]) / (bands[19] + bands[10]) < 0.25;
    let fields = read_csv(&data("spectra/hyperview/train_mean_spectra.csv"));
    let soils = fields.iter().step_by(7).map(|row| spectrum(row, 1e-4)).filter(is_bare).take(SOILS);
    let covers = read_csv(&data("spectra/earthlib-cover/spectra.csv"));
    let residues =
        covers.iter().filter(|row| row["LEVEL_2"] == "npv").map(|row| spectrum(row, 1.0));
    let spectra: Vec<_> = soils.chain(residues).collect();
    assert_eq!(spectra.len(), SOILS + 104);

    let farm = farm(spectra.len(), &wavelengths, |field, _| spectra[field].clone());
    // A made-up property that the model is sure to learn.
    farm.write("inbox/samples/lab.csv", land::sheet(SAMPLED, |field| 2000.0 * spectra[field][10]));
    farm.run();
    let validated = |first: usize, end: usize| {
        let field = "CAST(substr(field_id, 2) AS INT)";
        farm.count(&format!(
            "field_estimates WHERE validated AND {field} >= {first} AND {field} < {end}"
        ))
    };
    let (soils, residues) = (validated(SAMPLED, SOILS), validated(SOILS, spectra.len()));
    println!(
        "validated: {soils} of {} unsampled soils, {residues} of 104 residues",
        SOILS - SAMPLED
    );
    assert!(soils >= 10 && residues == 0, "{soils} soils and {residues} residues");
}
