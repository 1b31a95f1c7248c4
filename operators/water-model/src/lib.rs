//! The water in a root zone: what the weather takes, what probes say, and when to irrigate.
//!
//! A [`Node`] and a [`Field`] are folds over days, with a state of fixed size. Days are counted
//! from 1970-01-01, water is in mm and moisture in m³/m³. Equations are numbered as in FAO-56:
//! Allen et al. (1998), FAO Irrigation and Drainage Paper 56.

mod advice;
mod balance;
mod capacity;
mod crops;
mod drydown;
mod errors;
mod et0;
mod field;
mod forecast;
mod layer;
mod node;
mod season;
mod sensor;
mod weather;

pub use advice::{ADVICE_DAYS, Advice, Need};
pub use balance::{Balance, BalanceDay, Basis, Measured, Plot, Soil, Supply};
pub use drydown::{Drydown, Hours};
pub use errors::{LEADS, Skill};
pub use et0::{Air, Et0, Et0Method, Location, reference_et, wind_at_2m};
pub use field::Field;
pub use forecast::{FORECAST_DAYS, Forecast, Outlook, Series};
pub use node::{Node, NodeDay, NodeSoil, Reading, Today};
pub use season::{Canopy, Habit, Season};
pub use weather::{Ahead, Source, Usual, Weather};

/// A 90% interval reaches this many standard deviations to either side.
const Z90: f64 = 1.645;
