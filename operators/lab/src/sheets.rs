//! Whether a sheet's row is a sample that is known already, or another of the same name.
//!
//! Labs number each field's samples from 1, and also send corrected sheets. One row cannot tell
//! the two apart, so whole sheets are compared.

use std::collections::{BTreeMap, BTreeSet};

use soilflow_records::{DepthRange, Digest, Place, Sample};

use crate::spots::SAME_SPOT_M;

/// Values that agree in this many digits in all do not do so by chance.
const TELLING_DIGITS: usize = 5;
/// A sheet that repeats this many rows for each that has a new place and new values is a correction.
const KEPT_PER_REWRITTEN: usize = 3;

/// A sample's id and layer.
pub(crate) type Name<'a> = (&'a str, Option<DepthRange>);

/// What one sheet says of one sample.
pub(crate) struct Row<'a> {
    pub name: Name<'a>,
    pub place: &'a Place,
    /// The farm's field at that place.
    pub field_id: Option<&'a str>,
    /// The sheet's number, in order of arrival.
    pub sheet: usize,
    pub source: &'a str,
    pub delivery: Digest,
    pub results: Vec<&'a Sample>,
}

impl<'a> Row<'a> {
    /// Its results that another row has too, if there are any and all are equal.
    fn agreed(&self, other: &Row) -> Option<Vec<&'a Sample>> {
        let mut agreed = Vec::new();
        for own in &self.results {
            let is_alike =
                |it: &&&Sample| (&it.property, &it.method) == (&own.property, &own.method);
            match other.results.iter().find(is_alike) {
                Some(it) if (it.value, it.censored) == (own.value, own.censored) => {
                    agreed.push(*own)
                }
                Some(_) => return None,
                None => {}
            }
        }
        (!agreed.is_empty()).then_some(agreed)
    }

    fn is_within(&self, distance_m: f64, other: &Row) -> bool {
        self.field_id == other.field_id
            && match (self.place, other.place) {
                (Place::Point(a), Place::Point(b)) => a.distance_m(*b) <= distance_m,
                (Place::Field(a), Place::Field(b)) => a.to_lowercase() == b.to_lowercase(),
                (Place::Zone { field, zone, .. }, Place::Zone { field: b, zone: other, .. }) => {
                    field.to_lowercase() == b.to_lowercase()
                        && Place::zone_key(zone) == Place::zone_key(other)
                }
                _ => false,
            }
    }

    fn shares_field(&self, other: &Row) -> bool {
        self.field_id.is_some() && self.field_id == other.field_id
    }

    fn is_version_of(&self, earlier: &Row) -> bool {
        self.source == earlier.source || self.results[0].revision != earlier.results[0].revision
    }

    /// Whether something other than its values suggests that it corrects an earlier row's place.
    fn may_correct(&self, earlier: &Row) -> bool {
        let are_points = matches!((self.place, earlier.place), (Place::Point(_), Place::Point(_)));
        self.is_version_of(earlier)
            || self.shares_field(earlier)
            || earlier.field_id.is_none() && (self.field_id.is_some() || are_points)
    }
}

/// The digits of some detected results, with each value counted once.
fn digits<'a>(results: impl Iterator<Item = &'a Sample>) -> usize {
    let values: BTreeSet<_> =
        results.filter(|result| result.censored.is_none()).filter_map(|it| it.value).collect();
    let count = |text: String| text.replace(['.', '-'], "").trim_start_matches('0').len();
    // A converted unit leaves more digits than the lab gave.
    values.into_iter().map(|value| count(value.to_string()).min(TELLING_DIGITS - 1)).sum()
}

/// Whether some rows move the samples of one earlier sheet that have their names.
///
/// `kept` is how many other rows of that sheet the new one repeats, in place and values.
fn are_moves(pairs: &[(&Row, &Row)], kept: usize) -> bool {
    let agreed: Vec<_> = pairs.iter().filter_map(|(new, old)| new.agreed(old)).collect();
    let differing = pairs.len() - agreed.len();
    let is_expected = pairs.iter().all(|(new, old)| new.may_correct(old));
    let is_telling = digits(agreed.iter().flatten().copied()) >= TELLING_DIGITS * (1 + differing);
    kept > 0 && (differing <= 1 || kept >= KEPT_PER_REWRITTEN * differing)
        || differing == 0 && is_expected
        || differing < agreed.len() && is_telling
        || matches!(pairs, [(new, old)] if new.shares_field(old) && new.is_version_of(old))
}

/// The samples so far. Those of one name are numbered as they arrive, and each has all its rows.
#[derive(Default)]
pub(crate) struct Register<'r, 'a>(BTreeMap<Name<'a>, Vec<Vec<&'r Row<'a>>>>);

impl<'r, 'a> Register<'r, 'a> {
    /// Takes in the next sheet, and returns each row's number among the samples of its name.
    pub fn add(&mut self, rows: &'r [Row<'a>]) -> Vec<usize> {
        let numbers = self.known(rows).into_iter().zip(rows).map(|(number, row)| {
            let samples = self.0.entry(row.name).or_default();
            let number = number.unwrap_or(samples.len());
            samples.resize(samples.len().max(number + 1), Vec::new());
            samples[number].push(row);
            number
        });
        numbers.collect()
    }

    /// Each known sample of a row's name: its number, its last row, and all its rows.
    fn namesakes(&self, row: &Row<'a>) -> Vec<(usize, &'r Row<'a>, &[&'r Row<'a>])> {
        let samples = self.0.get(&row.name).into_iter().flatten().enumerate();
        samples.filter_map(|(number, rows)| Some((number, *rows.last()?, &rows[..]))).collect()
    }

    /// The sample that each row is about, if it is known. No two rows are about the same.
    fn known(&self, rows: &[Row<'a>]) -> Vec<Option<usize>> {
        type Test = fn(&Row, &Row, &[&Row]) -> bool;
        let tests: [Test; 3] = [
            |row, last, _| row.is_within(0.0, last),
            // A sheet that is delivered again, after another has moved its sample.
            |row, _, all| {
                let is_again = |old: &Row| old.source == row.source || old.delivery == row.delivery;
                all.iter()
                    .any(|old| is_again(old) && old.place == row.place && row.agreed(old).is_some())
            },
            |row, last, _| row.is_within(SAME_SPOT_M, last),
        ];
        let (mut numbers, mut taken) = (vec![None; rows.len()], BTreeSet::new());
        let mut kept: BTreeMap<usize, usize> = BTreeMap::new();
        for test in tests {
            for (row, found) in rows.iter().zip(&mut numbers).filter(|(_, found)| found.is_none()) {
                for (number, last, all) in self.namesakes(row) {
                    if test(row, last, all) && taken.insert((row.name, number)) {
                        *found = Some(number);
                        *kept.entry(last.sheet).or_default() +=
                            usize::from(row.agreed(last).is_some());
                        break;
                    }
                }
            }
        }

        let mut by_sheet: BTreeMap<usize, Vec<(usize, usize, &Row)>> = BTreeMap::new();
        for (index, row) in rows.iter().enumerate().filter(|(index, _)| numbers[*index].is_none()) {
            let mut free = self.namesakes(row);
            free.retain(|(number, ..)| !taken.contains(&(row.name, *number)));
            // Where one sheet has a name in several fields, equal values say which is meant.
            free.sort_by_key(|(_, last, _)| (last.sheet, row.agreed(last).is_none()));
            free.dedup_by_key(|(_, last, _)| last.sheet);
            for (number, last, _) in free {
                by_sheet.entry(last.sheet).or_default().push((index, number, last));
            }
        }
        for (sheet, mut candidates) in by_sheet.into_iter().rev() {
            candidates.retain(|(index, ..)| numbers[*index].is_none());
            candidates.sort_by_key(|(index, _, last)| rows[*index].agreed(last).is_none());
            candidates.retain(|(index, number, _)| taken.insert((rows[*index].name, *number)));
            let pairs: Vec<_> =
                candidates.iter().map(|(index, _, last)| (&rows[*index], *last)).collect();
            if are_moves(&pairs, kept.get(&sheet).copied().unwrap_or(0)) {
                candidates.into_iter().for_each(|(index, number, _)| numbers[index] = Some(number));
            }
        }
        numbers
    }
}
