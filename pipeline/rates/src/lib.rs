//! Application rates: each `[[recommendations]]` formula, worked out for each zone of each field.

mod cells;
pub mod export;
mod formula;
mod inputs;
mod range;
mod rate;
mod tables;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use soilflow_engine::{Collection, Graph, Registry};
use soilflow_places::Fields;
use soilflow_records::{Fault, Shared};
use soilflow_settings::Recommendation;
use soilflow_soil::Drawn;
use soilflow_tables::FieldEstimate;
use soilflow_zoning::FieldSoil;

use rate::{Calculator, FieldRates};
pub use tables::{Rate, RateTotal};

type Recommendations = Arc<[Recommendation]>;

/// Adds the recommendations, and the tables `rates` and `rate_totals`.
pub fn register(registry: &mut Registry) {
    registry.configured(|config| [Recommendations::from(&config.settings.recommendations[..])]);
    registry.table::<Rate>().table::<RateTotal>();
}

/// Works out the rates. `mapped` has each field's means on the `maps`.
pub fn derive<'s>(
    graph: &Graph<'s>,
    fields: &Fields<'s>,
    soils: Collection<'s, FieldSoil>,
    maps: Collection<'s, Shared<Drawn>>,
    mapped: Collection<'s, FieldEstimate>,
) {
    let recommendations = graph.singleton::<Recommendations>();
    graph.faults(recommendations.flat_map(|all| {
        let fault = |own: &Recommendation| {
            let cause = Calculator::new(own).err()?;
            Some(fault(
                &own.name,
                format!("its rate cannot be worked out: {cause}. Mend it in farm.toml"),
            ))
        };
        all.iter().filter_map(fault).collect::<Vec<_>>()
    }));

    let soils = soils.key_by(|soil| soil.field_id.clone());
    let soils = fields.by_id().join(soils, |_, field, soil| [(field.clone(), soil.clone())]);
    let planned = RefCell::new(BTreeMap::new());
    let rates = soils.with(&recommendations, move |(field, soil), all| {
        let mut planned = planned.borrow_mut();
        let rates = all.iter().filter(|own| own.covers(&field.field_id)).map(|own| {
            let calculator = planned.entry(own.clone()).or_insert_with(|| Calculator::new(own));
            FieldRates::new(own, calculator.as_ref(), field, soil)
        });
        rates.collect::<Vec<_>>()
    });
    graph.faults(unknown_names(rates.clone()));

    let rates = cells::add(graph, rates, maps, mapped);
    graph.table(rates.clone().flat_map(|rates| rates.total()));
    graph.table(rates.flat_map(|rates| rates.zones.into_iter().map(|(row, _)| row)));
}

fn fault(name: &str, problem: String) -> Fault {
    Fault::warning(format!("recommendation {name}"), problem)
}

/// A name that is no soil property, and that no field has, is most likely a slip.
fn unknown_names(rates: Collection<'_, FieldRates>) -> Collection<'_, Fault> {
    let uses = rates.flat_map(|FieldRates { recommendation, attributes, .. }| {
        attributes
            .into_iter()
            .map(move |(name, has_it)| ((recommendation.name.clone(), name), has_it))
    });
    let faults = uses.group(|(recommendation, name), has_it| {
        let problem = format!(
            "its rate uses {name}, which is no soil property, and which no field has as an attribute. \
             Write a property as the table samples does, or add {name} to the fields file"
        );
        (!has_it.contains(&&true)).then(|| fault(recommendation, problem))
    });
    faults.values()
}
