//! A field's balance, which its nodes correct.

use serde::{Deserialize, Serialize};

use crate::balance::square;
use crate::node::MEASURED_SHARE;
use crate::{Balance, BalanceDay, Measured, NodeDay, Plot, Soil, Supply, Weather};

/// How far one place is taken to be from its field's mean, as a share of the available water,
/// before several nodes show it.
const PLACE_ERROR: f64 = 0.1;

/// What a field's days have left behind.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Field {
    pub(crate) balance: Option<Balance>,
}

fn mean<T>(all: &[T], of: impl Fn(&T) -> f64) -> f64 {
    all.iter().map(of).sum::<f64>() / all.len() as f64
}

/// The mean of the nodes that measure the root zone, or else of those that measure a part.
fn together(nodes: &[NodeDay], plot: &Plot) -> Option<Measured> {
    let mut all: Vec<Measured> = nodes.iter().filter_map(|node| node.measured).collect();
    if all.iter().any(|one| one.coverage >= MEASURED_SHARE) {
        all.retain(|one| one.coverage >= MEASURED_SHARE);
    }
    let count = Some(all.len() as f64).filter(|count| *count > 0.0)?;
    let depletion = mean(&all, |one| one.depletion);
    let prior = square(PLACE_ERROR * plot.mm(plot.soil.available()));
    let between = mean(&all, |one| square(one.depletion - depletion)) + prior / count;
    // The nodes' capacities start from one texture, so half of their error is shared.
    let own = mean(&all, |one| square(one.bias_sd)) * (1.0 + 1.0 / count) / 2.0;
    Some(Measured {
        depletion,
        coverage: mean(&all, |one| one.coverage),
        bias_sd: (own + between / count).sqrt(),
        unlogged: mean(&all, |one| one.unlogged),
    })
}

impl Field {
    /// Goes through one more day. A balance starts on the first day with an ET₀.
    ///
    /// On a day for which the field has no logged irrigation, it has the mean of its nodes'.
    pub fn advance(
        &mut self,
        mut plot: Plot,
        weather: &Weather,
        mut supply: Supply,
        nodes: &[NodeDay],
    ) -> Option<BalanceDay> {
        if self.balance.is_none() && weather.et0.is_none() {
            return None;
        }
        if !nodes.is_empty() {
            plot.soil = Soil {
                capacity: mean(nodes, |node| node.balance.plot.soil.capacity),
                wilting_point: mean(nodes, |node| node.balance.plot.soil.wilting_point),
                ..plot.soil
            };
            if supply.gross_mm == 0.0 {
                supply.gross_mm = mean(nodes, |node| node.balance.irrigation);
            }
        }
        let balance = self.balance.get_or_insert_with(|| Balance::unknown(&plot));
        Some(balance.advance(&plot, weather, supply, together(nodes, &plot)))
    }
}
