//! Sheets of columns drawn at random, in any order.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use soilflow_formats::lab_sheet;

use crate::context;

/// A header, and its cells in two rows.
type Column = [&'static str; 3];

const NEEDED: [Column; 3] = [["Sample ID", "1", "1"], ["Field", "a", "b"], ["pH", "6.1", "7"]];
const OTHERS: [Column; 34] = [
    ["Lab No", "1001", "1002"],
    ["Field Name", "North", "South"],
    ["Date Recd", "3/9/2026", "3/9/2026"],
    ["Date Rept", "3/16/2026", "3/16/2026"],
    ["Sample Date", "2026-03-02", ""],
    ["Year", "2025", "2026"],
    ["Depth", "0-6", "6-24"],
    ["Horizon", "Ap", "Bt"],
    ["Kind Of Sample", "S", "S"],
    ["pH (CaCl2)", "5.6", "6.4"],
    ["1:1 Soil pH", "6.2", ""],
    ["P1", "28", "20"],
    ["P2", "45", "33"],
    ["Olsen P ppm P", "14", "<2"],
    ["P (lb/ac)", "60", "40"],
    ["K", "156", "120"],
    ["K (meq/100g)", "0.4", "0.9"],
    ["K_PCT", "3.3", "2.1"],
    ["Ca_cmolc.kg", "7.5", "8"],
    ["Ca_mg.kg", "1500", "1600"],
    ["Ca (g/kg)", "1.5", "1.6"],
    ["%Ca", "66.7", "12"],
    ["Mg (%)", "0.4", "0.3"],
    ["CEC", "12", "14"],
    ["N", "0.2", "0.1"],
    ["NO3-N 0-6 in", "8", "3"],
    ["Reading #", "1", "2"],
    ["Pb Concentration", "142", "<LOD"],
    ["Pb Error1s", "3", "9"],
    ["Pb +/-", "6", "18"],
    ["Rb Concentration", "41", "38"],
    ["Units", "ppm", "ppm"],
    ["Elevation", "301", "305"],
    ["Notes", "wet", ""],
];

#[test]
fn every_header_is_accounted_for_and_their_order_changes_no_value() {
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(15);
    let mut stored = 0;
    for _ in 0..150 {
        let count = random.random_range(1..20);
        let drawn = OTHERS.choose_multiple(&mut random, count).copied();
        let mut columns: Vec<Column> = NEEDED.into_iter().chain(drawn).collect();
        let mut read = || {
            columns.shuffle(&mut random);
            let line =
                |row| columns.iter().map(|own: &Column| own[row]).collect::<Vec<&str>>().join(",");
            let text = [0_usize, 1, 2].map(line).join("\n");
            let (sheet, account) = context(None).accounted(|own| lab_sheet(text.as_bytes(), own));
            let headers: Vec<_> = account.columns.iter().map(|own| own.header.as_str()).collect();
            assert_eq!(headers.join(","), line(0));
            let mut readings: Vec<_> =
                account.columns.into_iter().map(|own| (own.header, own.read_as)).collect();
            readings.sort();
            let mut samples = sheet.map(|sheet| sheet.samples).unwrap_or_default();
            samples.sort();
            (samples, readings, text)
        };
        let (first, second) = (read(), read());
        assert_eq!((&first.0, &first.1), (&second.0, &second.1), "{}\n{}", first.2, second.2);
        stored += usize::from(!first.0.is_empty());
    }
    assert!(stored > 100, "only {stored} sheets were read");
}
