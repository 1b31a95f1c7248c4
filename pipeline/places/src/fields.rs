//! Keyed look-ups of fields, so that a change to one field costs that field.

use std::hash::Hash;
use std::sync::Arc;

use soilflow_engine::{Collection, Portable};
use soilflow_records::{Field, LonLat, Misplaced};

use crate::{Bounds, overlapping};

/// The farm's fields.
#[derive(Clone)]
pub struct Fields<'s>(pub(crate) Collection<'s, Field>);

impl<'s> Fields<'s> {
    /// One record for each.
    pub fn all(&self) -> Collection<'s, Field> {
        self.0.clone()
    }

    /// Each under its id.
    pub fn by_id(&self) -> Collection<'s, (Arc<str>, Field)> {
        self.all().map(|field| (field.field_id.clone(), field))
    }

    /// Each record with every field whose bounds meet its own.
    pub fn meeting<T: Portable>(
        &self,
        records: Collection<'s, T>,
        bounds: impl Fn(&T) -> Bounds + 'static,
    ) -> Collection<'s, (T, Field)> {
        let records = records.map(move |record| (bounds(&record), record));
        let fields = self.all().map(|field| (field.bounds(), field));
        overlapping(records, fields, |record, field| [(record.clone(), field.clone())])
    }

    /// Each record with the field at its place, as [`Field::at`] finds it.
    pub fn at<T: Portable>(
        &self,
        records: Collection<'s, T>,
        place: impl Fn(&T) -> Option<LonLat> + 'static,
    ) -> Collection<'s, (T, Option<Field>)> {
        let near = |places| self.meeting(places, |place: &LonLat| place.bounds());
        look_up(records, place, near, |place, near| Field::at(near, *place))
    }

    /// Each record with the field that it names, as [`Field::named`] finds it.
    pub fn named<T: Portable>(
        &self,
        records: Collection<'s, T>,
        name: impl Fn(&T) -> Option<String> + 'static,
    ) -> Collection<'s, (T, Option<Field>)> {
        let alike = |names: Collection<'s, String>| {
            let fields = self.all().map(|field| (field.field_id.to_lowercase(), field));
            let names = names.map(|name| (name.to_lowercase(), name));
            names.join(fields, |_, name, field| [(name.clone(), field.clone())])
        };
        look_up(records, name, alike, |name, alike| Field::named(alike, name))
    }

    /// The records whose place is in no field, each with the likely cause. A farm without fields has none.
    pub fn misplaced<T: Portable>(
        &self,
        records: Collection<'s, T>,
        place: impl Fn(&T) -> Option<LonLat> + 'static,
    ) -> Collection<'s, (T, Misplaced)> {
        let records = records.flat_map(move |record| Some((place(&record)?, record)));
        let places = records.clone().map(|(place, _)| place).distinct();
        let guesses = self.if_any(places).flat_map(|place| {
            let meant = Misplaced::mistaken_for(place);
            (0..).zip(meant).map(move |(rank, meant): (u8, _)| (place, rank, meant))
        });
        let found = self.at(guesses, |(_, _, meant)| Some(*meant));
        let found =
            found.map(|((place, rank, _), field)| (place, (rank, field.map(|it| it.field_id))));
        let causes =
            found.group(|_, found| Misplaced::of(found.iter().map(|(_, id)| id.as_deref())));
        records.join(causes, |_, record, cause| [(record.clone(), cause.clone())])
    }

    /// The records, if the farm has a field.
    pub fn if_any<T: Portable>(&self, records: Collection<'s, T>) -> Collection<'s, T> {
        let any = self.all().map(|_| ()).distinct().map(|()| ((), ()));
        records.map(|record| ((), record)).join(any, |(), record, ()| [record.clone()])
    }
}

/// Each record with the field that `choose` picks from the candidates for its key.
///
/// A key is looked up once, however many records have it.
fn look_up<'s, T: Portable, K: Portable + Hash>(
    records: Collection<'s, T>,
    key: impl Fn(&T) -> Option<K> + 'static,
    candidates: impl FnOnce(Collection<'s, K>) -> Collection<'s, (K, Field)>,
    choose: impl for<'f> Fn(&K, Vec<&'f Field>) -> Option<&'f Field> + 'static,
) -> Collection<'s, (T, Option<Field>)> {
    let records = records.map(move |record| (key(&record), record));
    let without_key =
        records.clone().flat_map(|(key, record)| key.is_none().then_some((record, None)));
    let records = records.flat_map(|(key, record)| Some((key?, record)));
    let keys = records.clone().map(|(key, _)| key).distinct();
    let found = candidates(keys.clone()).map(|(key, field)| (key, Some(field)));
    let answers = found
        .concat(keys.map(|key| (key, None)))
        .group(move |key, found| [choose(key, found.iter().copied().flatten().collect()).cloned()]);
    records.join(answers, |_, record, field| [(record.clone(), field.clone())]).concat(without_key)
}
