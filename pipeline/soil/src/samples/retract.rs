//! `soilflow retract sample`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use soilflow_engine::{Answer, Claims, Epoch, Request};
use soilflow_lab::{PlacedClaim, Resolved, SampleKey, Standing, resolve};
use soilflow_records::{Field, LocatedSample, Place};

use super::{SampleSection, place};

/// About a metre.
const SAME_PLACE_DEGREES: f64 = 1e-5;

/// Withdraw a lab sample, or some of its results.
#[derive(Serialize, Deserialize)]
pub struct RetractSample {
    /// Its id.
    pub sample_id: String,
    /// Only the results of this property.
    pub property: Option<String>,
    /// Only those by this method.
    pub method: Option<String>,
    /// Of the samples with that id, the one in this field.
    pub field: Option<String>,
    /// Or the one at this longitude and latitude.
    pub at: Option<[f64; 2]>,
}

impl RetractSample {
    fn is_about(&self, LocatedSample { sample, field_id }: &LocatedSample) -> bool {
        let fits = |wanted: &Option<String>, own: Option<&str>| {
            wanted.is_none()
                || wanted.as_deref().map(str::to_lowercase) == own.map(str::to_lowercase)
        };
        let is_at = |[lon, lat]: [f64; 2]| {
            let apart =
                sample.place.point().map(|at| (at.lon.0 - lon).abs().max((at.lat.0 - lat).abs()));
            apart.is_some_and(|degrees| degrees <= SAME_PLACE_DEGREES)
        };
        sample.sample_id == self.sample_id
            && fits(&self.property, Some(&sample.property))
            && fits(&self.method, sample.method.as_deref())
            && fits(&self.field, field_id.as_deref())
            && self.at.is_none_or(is_at)
    }
}

impl Request for RetractSample {
    const NAME: &'static str = "retract sample";
    type Service = Claims<SampleSection>;

    fn carry_out(self, claims: &mut Self::Service, epoch: &mut Epoch) -> Result<Answer> {
        let mut stored = Self::Service::stored(epoch.journal()?)?;
        let own = stored.iter().filter(|claim| claim.key.sample_id == self.sample_id);
        let times: BTreeSet<_> = own.map(|claim| claim.key.time).collect();
        stored.retain(|claim| times.contains(&claim.key.time));
        stored.sort_by_key(|claim| claim.key.time);
        let field_of = |place: &Place| {
            let fields = epoch.config.fields.iter();
            let field = match place.point() {
                Some(point) => Field::at(fields, point),
                None => Field::named(fields, place.field_name()?),
            };
            Some(field?.field_id.clone())
        };
        let placed: Vec<PlacedClaim> =
            stored.iter().map(|claim| (claim.clone(), place(claim).and_then(field_of))).collect();
        let placed: Vec<_> = placed.iter().collect();
        let resolved = placed.chunk_by(|a, b| a.0.key.time == b.0.key.time).flat_map(resolve);
        let standing = resolved.filter_map(Resolved::standing).map(Standing::located);
        let results: Vec<_> = standing.filter(|result| self.is_about(result)).collect();

        let options: BTreeSet<_> = results.iter().filter_map(option_for).collect();
        if options.len() > 1 && self.at.is_none() {
            let options = Vec::from_iter(options).join(", or ");
            return Ok(Err(format!("several samples have that id. Add {options}")));
        }
        claims.retract_keys(results.iter().map(|result| SampleKey::of(&result.sample)), epoch)
    }
}

/// The option of the command that picks a result's place.
fn option_for(LocatedSample { sample, field_id }: &LocatedSample) -> Option<String> {
    let in_field = field_id.as_ref().map(|field| format!("--field {field:?}"));
    in_field.or(sample.place.point().map(|point| format!("--at={},{}", point.lon, point.lat)))
}
