//! Yield from what a combine logs: the flow of grain, and the ground that it covered meanwhile.

use super::names::VOCABULARY;
use crate::columns::Columns;
use crate::header::Header;
use crate::input::quoted;
use crate::number::{Numbers, Size};
use crate::table::Cell;

/// The columns of a yield monitor that logs no yield. Their units cancel in a relative yield.
#[derive(PartialEq)]
pub(super) struct Flow {
    /// Flow, interval, distance and swath.
    factors: [usize; 4],
    /// In percent of the wet mass.
    moisture: Option<usize>,
    /// Even, such as 0 or 32, while the header is lifted.
    header_status: Option<usize>,
    pub described: String,
}

const FACTORS: [&str; 4] = ["flow", "interval", "distance", "swath"];

pub(super) fn is_factor(header: &Header) -> bool {
    VOCABULARY.meaning("columns", &header.key).is_some_and(|name| FACTORS.contains(&name))
}

impl Flow {
    pub fn find(columns: &Columns) -> Option<Flow> {
        let place = |name: &str| match columns.input.mapping.columns.get(name) {
            Some(mapped) => columns.required(mapped).ok(),
            None => {
                let ranked = columns.free().filter_map(|(index, header)| {
                    let (meaning, rank) = VOCABULARY.ranked("columns", &header.key)?;
                    (meaning == name).then_some((rank, index))
                });
                ranked.min().map(|(_, index)| index)
            }
        };
        let [flow, interval, distance, swath] = FACTORS.map(place);
        let factors = [flow?, interval?, distance?, swath?];
        for name in FACTORS.into_iter().chain(["moisture", "header_status"]) {
            if let Some(index) = place(name) {
                columns.read_as(index, name, None);
            }
        }
        let moisture = place("moisture");
        let [flow, interval, distance, swath] =
            factors.map(|index| quoted(&columns.headers[index].text));
        let dried =
            moisture.map(|index| format!(", dried by {}", quoted(&columns.headers[index].text)));
        Some(Flow {
            factors,
            moisture,
            header_status: place("header_status"),
            described: format!(
                "yield from {flow} × {interval} / ({distance} × {swath}){}",
                dried.unwrap_or_default()
            ),
        })
    }

    /// `None` where the combine stood or turned.
    pub fn read(&self, row: &[Cell], numbers: &Numbers) -> Result<Option<f64>, String> {
        let number = |index: Option<usize>| match index.and_then(|index| row.get(index)) {
            Some(cell) => numbers.plain(cell, Size::Any),
            None => Ok(None),
        };
        let [flow, interval, distance, swath] = self.factors.map(|index| number(Some(index)));
        let (Some(flow), Some(interval), Some(distance), Some(swath)) =
            (flow?, interval?, distance?, swath?)
        else {
            return Ok(None);
        };
        let is_lifted = number(self.header_status)?.is_some_and(|status| status % 2.0 == 0.0);
        if distance <= 0.0 || swath <= 0.0 || is_lifted {
            return Ok(None);
        }
        let moisture = number(self.moisture)?.unwrap_or(0.0);
        if flow < 0.0 || interval <= 0.0 || !(0.0..100.0).contains(&moisture) {
            return Err(format!(
                "a flow of {flow} for {interval} at {moisture}% moisture cannot be"
            ));
        }
        Ok(Some(flow * interval * (1.0 - moisture / 100.0) / (distance * swath)))
    }
}
