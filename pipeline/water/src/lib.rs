//! Weather and irrigation, and what follows from them: balances, moisture forecasts and advice.
//!
//! The graph joins fields and nodes with their soils, places and limits. The models are folds over
//! days that learn as they go, so a service runs them, from the stored state before the first day
//! that has changed. A farm's history stays in the journal.

mod advice;
mod calendar;
mod farm;
mod feeds;
mod fold;
mod graph;
mod ledger;
mod outlook;
mod pass;
mod plan;
mod run;
mod service;
mod stations;
mod summary;
mod tables;
#[cfg(test)]
mod tests;

use soilflow_engine::Registry;
use soilflow_tables::{Alert, Forecast, Model};

pub use graph::derive;
pub use tables::{IrrigationAdvice, MoistureForecast, WaterBalance, WeatherRow};

/// Adds the feature to a program, after the nodes and before the notices.
pub fn register(registry: &mut Registry) {
    feeds::register(registry);
    registry.table::<WeatherRow>().table::<WaterBalance>().table::<IrrigationAdvice>();
    registry.table::<MoistureForecast>().table::<Forecast>().table::<Model>().table::<Alert>();
    registry.service(service::WaterService::restore);
}

/// To so many decimals, which keeps noise out of the tables.
fn rounded(value: f64, decimals: i32) -> soilflow_records::Real {
    let scale = 10_f64.powi(decimals);
    // Adding zero turns −0 into 0.
    soilflow_records::real((value * scale).round() / scale + 0.0)
}
