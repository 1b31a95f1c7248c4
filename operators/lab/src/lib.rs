//! What lab results say of a field: which of them count, their mean, their change and their alerts.
//!
//! [`resolve`] turns claims into results. All else but [`episodes`] takes one *series*: the results
//! of one property, by one method, from one layer of one field.

mod campaigns;
mod episodes;
mod identity;
mod land;
mod limits;
mod mean;
mod sheets;
mod spots;

pub use campaigns::{History, SEASON, is_lasting, newest};
pub use episodes::{Episode, episodes, is_undecided};
pub use identity::{PlacedClaim, Resolved, SampleClaim, SampleKey, Standing, resolve};
pub use land::{Land, ZoneOutlines};
pub use limits::{chance_of_crossing, limit_for};
pub use mean::{Difference, Mean, difference, mean};
