//! Which lab results stand, after all that sheets have said and people have taken back.

use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_records::{
    Change, Claim, DepthRange, LocatedSample, Place, Sample, Time, record, winner,
};

use crate::sheets::{Name, Register, Row};

/// A claim about one lab result.
pub type SampleClaim = Claim<SampleKey, Sample>;
/// A claim, with the farm's field at the place that it gives.
pub type PlacedClaim = (SampleClaim, Option<Arc<str>>);

record! {
    /// How a sheet names one result. A correction may give it another place or method.
    pub struct SampleKey {
        /// The sample's name.
        pub sample_id: String,
        /// When it was taken. Claims of different times never bear on each other.
        pub time: Option<Time>,
        depth: Option<DepthRange>,
        /// The analyte.
        pub property: String,
        #[serde(default)]
        method: Option<String>,
        /// `None` in format 1, where a key stands for every place and method.
        #[serde(default)]
        place: Option<Place>,
    }

    /// A result that stands.
    pub struct Standing {
        /// The result.
        pub sample: Sample,
        /// The farm's field that it lies in or names.
        pub field_id: Option<Arc<str>>,
        /// The file or message that gave it.
        pub source: Arc<str>,
        /// How many other samples of its name, time and layer arrived before it.
        pub namesake: usize,
    }

    /// What became of a result.
    pub enum Resolved {
        /// It counts.
        Stands(Standing),
        /// It was corrected or taken back.
        Amended(Sample),
    }
}

impl Resolved {
    /// `None` if it was amended.
    pub fn standing(self) -> Option<Standing> {
        match self {
            Resolved::Stands(standing) => Some(standing),
            Resolved::Amended(_) => None,
        }
    }
}

impl Standing {
    /// With the field that it names, where the farm has none of that name.
    pub fn located(self) -> LocatedSample {
        let field_id = self.field_id.or_else(|| self.sample.place.field_name().map(Into::into));
        LocatedSample { sample: self.sample, field_id }
    }
}

impl SampleKey {
    /// The key of a result.
    pub fn of(sample: &Sample) -> SampleKey {
        let Sample { sample_id, time, depth, property, method, place, .. } = sample.clone();
        SampleKey { sample_id, time, depth, property, method, place: Some(place) }
    }

    fn name(&self) -> Name<'_> {
        (&self.sample_id, self.depth)
    }
}

fn asserted(claim: &SampleClaim) -> Option<&Sample> {
    match &claim.change {
        Change::Assert { value, .. } => Some(value),
        Change::Withdraw | Change::Retract => None,
    }
}

/// The claims about one result of one sample, in order of arrival.
struct Thread<'a> {
    namesake: usize,
    claims: Vec<&'a PlacedClaim>,
}

impl<'a> Thread<'a> {
    fn assertions(&self) -> impl DoubleEndedIterator<Item = (&'a PlacedClaim, &'a Sample)> {
        self.claims.iter().filter_map(|&placed| Some((placed, asserted(&placed.0)?)))
    }

    fn winner(&self) -> Option<&'a Sample> {
        winner(self.claims.iter().map(|&(claim, _)| claim))
    }

    /// Whether an edit of its file has only named, or renamed, its method.
    fn is_renamed_by(&self, result: &Sample, row: &Row) -> bool {
        self.assertions().next_back().is_some_and(|((claim, _), old)| {
            *claim.source == *row.source
                && (old.method.is_none() || result.method.is_none() || old.value == result.value)
                && !row
                    .results
                    .iter()
                    .any(|it| (&it.property, &it.method) == (&old.property, &old.method))
        })
    }

    fn is_taken_back_by(&self, claim: &SampleClaim) -> bool {
        if claim.change == Change::Withdraw {
            let own = self.assertions().rfind(|((said, _), _)| said.source == claim.source);
            return own.is_some_and(|((said, _), _)| said.key == claim.key);
        }
        claim.key.place.is_none() || self.winner().is_some_and(|it| SampleKey::of(it) == claim.key)
    }

    fn outcome(&self) -> Vec<Resolved> {
        let winner = self.winner();
        let standing =
            self.assertions().find(|(_, it)| winner.is_some_and(|won| std::ptr::eq(won, *it)));
        let standing = standing.map(|((claim, field_id), sample)| {
            let (field_id, source) = (field_id.clone(), claim.source.clone());
            Resolved::Stands(Standing {
                sample: sample.clone(),
                field_id,
                source,
                namesake: self.namesake,
            })
        });
        let amended = self.assertions().filter(|(_, sample)| Some(*sample) != winner);
        amended.map(|(_, sample)| Resolved::Amended(sample.clone())).chain(standing).collect()
    }
}

type SheetAndRow = (usize, usize);

/// The sheets in order of arrival, and for each claim that gives a value, its sheet and row.
fn sheets<'a>(claims: &[&'a PlacedClaim]) -> (Vec<Vec<Row<'a>>>, Vec<Option<SheetAndRow>>) {
    let mut sheets: Vec<Vec<Row>> = Vec::new();
    let (mut open, mut rows) = (BTreeMap::new(), BTreeMap::new());
    let mut origins = Vec::new();
    for &(claim, field_id) in claims {
        let (source, delivery, name) = (&*claim.source, claim.delivery, claim.key.name());
        let Some(result) = asserted(claim) else {
            // What a source says after a withdrawal is a new reading, though of the same bytes.
            open.remove(source);
            origins.push(None);
            continue;
        };
        let sheet = match open.get(source) {
            Some((last, sheet)) if *last == delivery => *sheet,
            _ => sheets.len(),
        };
        open.insert(source, (delivery, sheet));
        sheets.resize_with(sheets.len().max(sheet + 1), Vec::new);
        let (own, place, field_id) = (&mut sheets[sheet], &result.place, field_id.as_deref());
        let row = *rows.entry((sheet, name, place)).or_insert(own.len());
        if row == own.len() {
            own.push(Row { name, place, field_id, sheet, source, delivery, results: Vec::new() });
        }
        own[row].results.push(result);
        origins.push(Some((sheet, row)));
    }
    (sheets, origins)
}

/// What became of each result, given all the claims that have one [`SampleKey::time`].
pub fn resolve(claims: &[&PlacedClaim]) -> Vec<Resolved> {
    let mut claims = claims.to_vec();
    claims.sort_by_key(|(claim, _)| claim.sequence);
    let (sheets, origins) = sheets(&claims);
    let mut register = Register::default();
    let numbers: Vec<_> = sheets.iter().map(|rows| register.add(rows)).collect();

    let mut threads: BTreeMap<(Name, &str), Vec<Thread>> = BTreeMap::new();
    for (placed, origin) in claims.into_iter().zip(origins) {
        let claim = &placed.0;
        let threads = threads.entry((claim.key.name(), &claim.key.property)).or_default();
        let Some((result, (sheet, row))) = asserted(claim).zip(origin) else {
            for thread in threads.iter_mut().filter(|thread| thread.is_taken_back_by(claim)) {
                thread.claims.push(placed);
            }
            continue;
        };
        let namesake = numbers[sheet][row];
        let find = |test: &dyn Fn(&Thread) -> bool| {
            threads.iter().position(|thread| thread.namesake == namesake && test(thread))
        };
        let own = find(&|thread| thread.assertions().any(|(_, old)| old.method == result.method))
            .or_else(|| find(&|thread| thread.is_renamed_by(result, &sheets[sheet][row])));
        match own {
            Some(own) => threads[own].claims.push(placed),
            None => threads.push(Thread { namesake, claims: vec![placed] }),
        }
    }
    threads.values().flatten().flat_map(Thread::outcome).collect()
}
