//! Several results for one property of one sample: in two units, by two methods, or at odds.

use std::collections::BTreeMap;

use soilflow_records::Sample;

use crate::header::squash;
use crate::input::quoted;
use crate::table::Place;

/// Labs convert with round factors, such as 200 for calcium's 200.39.
const ROUND_FACTORS: f64 = 0.01;
/// Their limits are for all that a soil holds, and not for an extract.
const CONTAMINANTS: [&str; 6] = ["pb", "cd", "as", "hg", "cr", "ni"];

/// One result, and where and how it was written.
pub(super) struct Reported<'a> {
    pub number: u64,
    pub label: &'a str,
    pub sample: Sample,
    /// From the unit that it was written in to the stored one.
    pub factor: f64,
    /// What its last digit is worth, in the stored unit.
    pub last_digit: f64,
}

impl Reported<'_> {
    fn agrees_with(&self, other: &Reported) -> bool {
        let (own, theirs) = (&self.sample, &other.sample);
        let is_comparable = self.factor != other.factor
            && (&own.unit, own.censored) == (&theirs.unit, theirs.censored);
        let is_close = own.value.zip(theirs.value).is_some_and(|(a, b)| {
            let rounding = (self.last_digit + other.last_digit) / 2.0;
            (a.0 - b.0).abs() <= rounding + ROUND_FACTORS * a.0
        });
        own == theirs || (is_comparable && is_close)
    }
}

/// Which method keeps a property's plain name: the least.
fn plainness(sample: &Sample) -> u8 {
    let Some(method) = sample.method.as_deref() else { return 0 };
    let is_total = ["total", "aqua-regia", "xrf"].iter().any(|total| method.contains(total));
    let is_water = method.starts_with("h2o");
    match sample.property.as_str() {
        "ph" | "ec" if is_water => 1,
        property if CONTAMINANTS.contains(&property) && is_total => 1,
        "ph" | "ec" => 2,
        _ if is_total || is_water || method == "paste" => 3,
        _ => 2,
    }
}

/// Keeps one result per key, and rejects those that contradict each other.
///
/// Two methods on one sample do not: the plainer keeps the property's name, and the other is named
/// after its method, as `ph_cacl2` is.
pub(super) fn one_per_key(
    results: Vec<Reported>,
    faults: &mut Vec<(u64, String)>,
    place: Place,
) -> Vec<(u64, Sample)> {
    let mut groups = BTreeMap::<_, Vec<Reported>>::new();
    for result in results {
        let Sample { sample_id, place, time, depth, property, .. } = result.sample.clone();
        groups.entry((sample_id, place, time, depth, property)).or_default().push(result);
    }
    let mut kept = Vec::new();
    for mut group in groups.into_values() {
        let newest = group.iter().map(|own| own.sample.revision).max().flatten();
        group.retain(|own| own.sample.revision == newest);
        // Of one result in two units, the one that needs no conversion is kept, else the finer.
        group.sort_by_key(|own| {
            let fineness = (own.factor != 1.0, own.last_digit.to_bits(), own.sample.value);
            (plainness(&own.sample), own.sample.method.clone(), fineness, own.number)
        });
        for (rank, same) in group.chunk_by(|a, b| a.sample.method == b.sample.method).enumerate() {
            let best = &same[0];
            if let Some(other) = same.iter().find(|other| !best.agrees_with(other)) {
                let reason = contradiction(best, other, place);
                faults.extend(same.iter().map(|own| (own.number, reason.clone())));
                continue;
            }
            let mut sample = best.sample.clone();
            if let (1.., Some(method)) = (rank, &sample.method) {
                sample.property = format!("{}_{}", sample.property, squash(method));
            }
            kept.push((best.number, sample));
        }
    }
    kept.sort_by_key(|(number, _)| *number);
    kept
}

fn contradiction(one: &Reported, other: &Reported, place: Place) -> String {
    let [first, second] = match one.number == other.number {
        true => [one, other].map(|own| quoted(own.label)),
        false => [one.number.min(other.number), one.number.max(other.number)].map(|n| place.of(n)),
    };
    format!(
        "sample {} has different results for {} at the same place, date and depth, in {first} and \
         {second}",
        quoted(&one.sample.sample_id),
        one.sample.property,
    )
}
