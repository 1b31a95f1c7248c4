use std::fs::{self, File};

use ndarray::Array3;
use ndarray_npy::NpzWriter;
use soilflow_formats::{blends, hyperview, library};
use soilflow_records::Library;

use crate::{assert_says, context};

fn read(text: &str, targets: &[&str], covariates: &[&str]) -> Result<Library, String> {
    let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    library(text.as_bytes(), &owned(targets), &owned(covariates), None, &context(None))
        .map(|found| found.0)
}

#[test]
fn blend_labels_are_fractions_unless_they_have_a_unit() {
    let read = |labels: &str, cells: &str| {
        let volts = "vnir_460,vnir_620,vnir_1200,vnir_1300,vnir_1450,vnir_1550,vnir_1650";
        let text = format!("id,{labels},permittivity,{volts}\n#1,{cells},16,1,2,3,4,5,6,7\n");
        blends(text.as_bytes(), &context(None))
    };
    let plain = read("M,Al,C,N,P,K", "0.3,0.04,0.1,0.002,0.0004,0").unwrap();
    assert_eq!(plain[0].labels, [0.3, 2000.0, 400.0, 0.0, 100_000.0, 40_000.0]);
    assert_eq!((plain[0].permittivity, plain[0].volts[6]), (16.0, 7.0));
    assert_eq!(
        read("moisture (%),Al (%),carbon g/kg,N (‰),P ppm,K", "30,4,100,2,400,0").unwrap(),
        plain
    );
    assert_says(&read("M,Al,C,N,P,K", "30,4,0,0,0,0").unwrap_err(), &["line 2", "not a fraction"]);
}

#[test]
fn spectra_are_sorted_and_scaled() {
    for (header, row) in
        [("700,500.5", "0.4,0.25"), ("wl_７００,wl_500.5", "40,25"), ("700 nm,X500.5", "4000,2500")]
    {
        let library = read(&format!("row,elev,{header}\n450,300,{row}\n"), &[], &[]).unwrap();
        assert_eq!(
            library.bands.iter().map(|band| band.wavelength_nm.0).collect::<Vec<_>>(),
            [500.5, 700.0]
        );
        assert_eq!(library.patches[0].reflectance, [0.25, 0.4]);
        assert!(
            library.targets.is_empty() && library.covariates.is_empty() && library.places.is_none()
        );
    }
    assert_says(&read("500,700\n200,255\n", &[], &[]).unwrap_err(), &["not reflectance"]);
    assert_says(&read("500,700\n0.1,0.2\n0.1,\n", &[], &[]).unwrap_err(), &["line 3", "700 nm"]);
    assert_says(&read("500,700\n10,20\nTotal,99\n", &[], &[]).unwrap_err(), &["summary"]);
}

#[test]
fn only_the_columns_asked_for_are_used() {
    let text = "lon,lat,Lead (g/kg),N,elev,fold,500,700\n5,50,1.5,0.2,7,a,0.1,0.2\n6,51,<0.1,,8,b,0.1,0.2\n";
    let asked = read(text, &["pb"], &["elev"]).unwrap();
    assert_eq!(
        (asked.targets[0].name.as_str(), &asked.targets[0].values[..]),
        ("Lead (g/kg)", &[Some(1.5), None][..])
    );
    assert_eq!(asked.covariates[0].values, [Some(7.0), Some(8.0)]);
    assert_eq!(asked.places.unwrap()[1].lat.0, 51.0);
    let (all, folds) = library(text.as_bytes(), &[], &[], Some("Fold"), &context(None)).unwrap();
    assert_eq!(
        all.targets.iter().map(|target| target.name.as_str()).collect::<Vec<_>>(),
        ["Lead (g/kg)", "N"]
    );
    assert_eq!(folds.unwrap(), ["a", "b"]);
    assert_says(&read(text, &["zinc"], &[]).unwrap_err(), &["no column \"zinc\""]);
    assert_says(&read(text, &["pb"], &["N"]).unwrap_err(), &["line 3", "N is missing"]);
    assert_says(&read(text, &["pb"], &["lead"]).unwrap_err(), &["both"]);
}

#[test]
fn hyperview_is_read_as_the_challenge_ships_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    for (name, base) in [("train_data/train_data/0.npz", 1000), ("test_data/0.npz", 2000)] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        let mut arrays = NpzWriter::new(File::create(path(name)).unwrap());
        let data = Array3::from_shape_fn((2, 1, 2), |(band, _, x)| (base + band * 100 + x) as i16);
        arrays.add_array("data", &data).unwrap();
        arrays.add_array("mask", &Array3::from_shape_fn((2, 1, 2), |(.., x)| x == 1)).unwrap();
        arrays.finish().unwrap();
    }
    fs::write(path("train_data/wavelengths.csv"), "band_no,wavelength\n1,462.08\n2,465.27\n")
        .unwrap();
    let truth = "sample_index,P,K,Mg,pH\n0,45,188,179,7.2\n";
    fs::write(path("train_data/train_gt.csv"), truth).unwrap();
    let (library, unlabelled) = hyperview(folder.path(), &context(None)).unwrap();
    assert_eq!(library.patches[0].reflectance, [0.1, 0.1001, 0.11, 0.1101]);
    assert_eq!(library.patches[0].usable, [true, false]);
    assert_eq!(
        (library.targets[0].name.as_str(), library.targets[0].values[0]),
        ("p2o5", Some(45.0))
    );
    assert_eq!(unlabelled[0].reflectance[0], 0.2);

    fs::write(path("train_data/train_gt.csv"), format!("{truth}1,45,188,179,7.2\n")).unwrap();
    assert_says(&hyperview(folder.path(), &context(None)).unwrap_err(), &["field 1"]);
    fs::write(path("test_data/0.npz"), "PK").unwrap();
    fs::write(path("train_data/train_gt.csv"), truth).unwrap();
    assert_says(&hyperview(folder.path(), &context(None)).unwrap_err(), &["0.npz"]);
}
