//! Tests of soil models, on simulated soils and on public libraries.

mod accuracy;
mod honesty;
mod learners;
mod model;
mod public_sets;
mod refusals;
mod simulated;

fn quiet(_stage: &str, _done: f32) {}
