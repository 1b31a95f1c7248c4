//! Lab results: which of them stand, the field of each, and what is wrong with their places.

mod feed;
mod retract;

use soilflow_engine::{Collection, Graph, Section};
use soilflow_lab::{Resolved, SampleClaim, SampleKey, Standing, resolve};
use soilflow_places::Fields;
use soilflow_records::{Censored, Change, Fault, Kind, LocatedSample, Misplaced, Place, Sample};
use soilflow_tables::SampleRow;

pub(crate) use feed::LabSheets;
pub use retract::RetractSample;

/// The journal's claims about lab results.
pub struct SampleSection;

impl Section for SampleSection {
    const NAME: &'static str = "samples";
    type Key = SampleKey;
    type Value = Sample;

    fn kind(_: &SampleKey) -> Kind {
        Kind::Samples
    }
}

/// What became of the lab's results.
pub struct Samples<'s> {
    /// Those that stand.
    pub located: Collection<'s, LocatedSample>,
    /// The same, with where they came from.
    pub(crate) standing: Collection<'s, Standing>,
    /// Those that were corrected or taken back.
    pub(crate) amended: Collection<'s, Sample>,
}

/// Resolves the claims, and keeps the table `samples`.
///
/// Whole sheets are compared to tell a correction from a namesake, so a change costs its date's claims.
pub fn samples<'s>(graph: &Graph<'s>, fields: &Fields<'s>) -> Samples<'s> {
    let claims = graph.claims::<SampleSection>();
    let name = |claim: &SampleClaim| place(claim)?.field_name().map(String::from);
    let composites = fields.named(claims.clone().filter(move |claim| name(claim).is_some()), name);
    let others = claims.filter(move |claim| name(claim).is_none());
    let placed = fields.at(others, |claim| place(claim)?.point()).concat(composites);
    let by_time =
        placed.map(|(claim, field)| (claim.key.time, (claim, field.map(|it| it.field_id))));
    let resolved = by_time.group(|_, claims| resolve(claims)).values();

    let standing = resolved.clone().flat_map(Resolved::standing);
    let amended = resolved.flat_map(|resolved| match resolved {
        Resolved::Amended(sample) => Some(sample),
        Resolved::Stands(_) => None,
    });
    let located = standing.clone().map(Standing::located);
    graph.table(located.clone().map(row));
    graph.faults(misplaced(standing.clone(), fields));
    Samples { located, standing, amended }
}

fn place(claim: &SampleClaim) -> Option<&Place> {
    match &claim.change {
        Change::Assert { value, .. } => Some(&value.place),
        Change::Withdraw | Change::Retract => None,
    }
}

/// The samples that count towards none of the farm's fields, by source and cause.
fn misplaced<'s>(samples: Collection<'s, Standing>, fields: &Fields<'s>) -> Collection<'s, Fault> {
    let strays = samples.filter(|standing| standing.field_id.is_none());
    let strays = strays.map(|it| (it.source, it.sample.sample_id, it.sample.place)).distinct();
    let unknown = fields.if_any(strays.clone()).flat_map(|stray| {
        let cause = Misplaced::UnknownField(stray.2.field_name()?.into());
        Some((stray, cause))
    });
    let causes = fields.misplaced(strays, |(_, _, place)| place.point()).concat(unknown);
    let by_cause = causes.map(|((source, sample_id, _), cause)| ((source, cause), sample_id));
    let faults = by_cause.group(|(source, cause), names| {
        let others = match names {
            [_, second] => format!(" (like {second})"),
            [_, second, third] => format!(" (like {second} and {third})"),
            [_, second, third, ..] => format!(" (like {second}, {third} and others)"),
            _ => String::new(),
        };
        let what = format!("sample {}{others}", names[0]);
        [Fault::warning(source, cause.problem(&what, "its lab sheet"))]
    });
    faults.values()
}

fn qualifier(side: Censored) -> &'static str {
    if side == Censored::Below { "<" } else { ">" }
}

fn row(LocatedSample { sample, field_id }: LocatedSample) -> SampleRow {
    let point = sample.place.point();
    SampleRow {
        sample_id: sample.sample_id,
        time: sample.time,
        lon: point.map(|place| place.lon),
        lat: point.map(|place| place.lat),
        property: sample.property,
        value: sample.value,
        unit: sample.unit,
        censored: sample.censored.is_some(),
        method: sample.method,
        qualifier: sample.censored.map(|side| qualifier(side).into()),
        field_id,
        depth_from_cm: sample.depth.map(|depth| depth.top_cm),
        depth_cm: sample.depth.map(|depth| depth.bottom_cm),
        zone: if let Place::Zone { zone, .. } = sample.place { Some(zone) } else { None },
    }
}
