//! The shipped model's 3CL estimates, and its file.

use soilflow_node_model::{Blend, NodeModel};
use soilflow_records::ReadError;
use soilflow_records::real;

use crate::{estimates, failed_modules, loam};

#[test]
fn only_moisture_is_validated_and_every_interval_is_possible() {
    for permittivity in [Some(15.0), None] {
        let estimates =
            estimates(&NodeModel::shipped(), permittivity, loam(0.12)).map(Option::unwrap);
        assert_eq!(estimates.map(|e| e.validated), [true, false, false, false, false, false]);
        assert!((estimates[0].value.0 - 0.26).abs() < 0.06);
        for e in estimates {
            assert!(real(0.0) <= e.low && e.low <= e.value && e.value < e.high, "{e:?}");
        }
    }
}

#[test]
fn unfamiliar_inputs_are_not_validated() {
    let model = NodeModel::shipped();
    let validated =
        |permittivity, volts| estimates(&model, permittivity, volts)[0].unwrap().validated;
    for volts in failed_modules() {
        assert!(!validated(Some(15.0), volts) && !validated(None, volts), "{volts:?}");
        assert_eq!(model.sqrt_permittivity(&volts), None);
    }
    assert!(!validated(Some(1.0), loam(0.1)) && !validated(Some(80.0), loam(0.1)));
}

#[test]
fn inputs_that_are_not_finite_give_nothing() {
    let model = NodeModel::shipped();
    for bad in [f64::NAN, f64::INFINITY, 1e300] {
        assert_eq!(estimates(&model, Some(bad), loam(0.1)), [None; 6]);
        assert_eq!(estimates(&model, None, loam(bad)), [None; 6]);
        assert_eq!(model.sqrt_permittivity(&loam(bad)), None);
    }
}

#[test]
fn a_row_has_the_same_estimates_in_any_batch() {
    let model = NodeModel::shipped();
    let row = |i: u8| {
        let permittivity = [None, Some(f64::from(i)), Some(f64::NAN)][usize::from(i % 3)];
        (permittivity, loam(0.1).map(|volts| volts * f64::from(i % 7) / 3.0))
    };
    let rows: Vec<_> = (0..100).map(row).collect();
    let alone = rows.iter().map(|&(permittivity, volts)| estimates(&model, permittivity, volts));
    assert_eq!(model.estimate_all(&rows), alone.collect::<Vec<_>>());
    assert!(model.estimate_all(&[]).is_empty());
}

#[test]
fn use_does_not_change_the_bytes_that_name_a_model() {
    let model = NodeModel::shipped();
    estimates(&model, None, loam(0.1));
    assert!(model.to_bytes() == include_bytes!("../../shipped.bin"));
}

#[test]
fn a_model_survives_its_file_and_postcard() {
    let model = NodeModel::shipped();
    let from_file = NodeModel::from_bytes(&model.to_bytes()).unwrap();
    let from_wire: NodeModel = postcard::from_bytes(&postcard::to_stdvec(&model).unwrap()).unwrap();
    for copy in [from_file, from_wire] {
        assert_eq!(estimates(&copy, None, loam(0.1)), estimates(&model, None, loam(0.1)));
        assert_eq!(copy.skill(), model.skill());
    }
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let bytes = NodeModel::shipped().to_bytes();
    let error = |bytes: &[u8]| NodeModel::from_bytes(bytes).unwrap_err();
    assert_eq!(error(b"id,M,Al\n"), ReadError::Foreign("soilflow node model"));
    assert_eq!(error(b"soilflow node model\x09"), ReadError::Version("soilflow node model", 9));
    for position in (21..70).chain((70..bytes.len()).step_by(20_011)) {
        assert_eq!(error(&bytes[..position]), ReadError::Damaged("soilflow node model"));
        let mut flipped = bytes.clone();
        flipped[position] ^= 0x80;
        assert_eq!(error(&flipped), ReadError::Damaged("soilflow node model"));
    }
}

#[test]
fn an_evaluation_lists_the_rows_that_it_leaves_out() {
    let volts = loam(0.1).map(f64::from);
    let good = Blend { labels: [0.3, 0.0, 0.0, 0.0, 0.0, 0.0], permittivity: 20.0, volts };
    let percent = Blend { labels: [30.0; 6], ..good };
    let table = NodeModel::shipped().evaluate(&[good, percent]).to_string();
    assert!(table.starts_with("Left out row 2: moisture is 30 m3/m3"), "{table}");
    assert!(table.contains("moisture  topp        points    4.54") && !table.contains("NaN"));
    assert_eq!(NodeModel::shipped().evaluate(&[]).to_string(), "There are no rows to evaluate.");
}
