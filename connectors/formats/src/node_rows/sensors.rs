//! The headers that name one of a probe's properties, with the depth and port of each.

use super::vendors::{WORDS, decoded, hints_at, is_not_soil};
use crate::header::{Header, squash};
use crate::parts::Parts;
use crate::role::{Details, unit_after_name};
use crate::units::{Quantity, Scale};

/// The column of one sensor.
pub(super) struct Sensor {
    pub index: usize,
    pub quantity: Quantity,
    /// Of two sensors in one place, the one with the lower rank is read.
    pub rank: usize,
    /// Its name leaves no doubt that it is in the soil, or names a temperature and no more.
    pub is_plain: bool,
    /// What its name means in the vocabulary.
    pub meaning: &'static str,
    pub port: Option<u32>,
    /// What tells it from others besides its depth: a port, a number, a letter or a label.
    pub tag: String,
    pub details: Details,
}

impl Sensor {
    pub fn of(index: usize, header: &Header) -> Option<Sensor> {
        // The search for the header asks about every cell of the first rows.
        let is_value = header.key.bytes().take(4).all(|byte| !byte.is_ascii_alphabetic())
            && !header.key.contains(['%', 'm']);
        if is_value {
            return None;
        }
        let plain = decoded(header);
        let header = plain.as_ref().unwrap_or(header);
        let is_tension = is_tension(header);
        let mut quantities = Quantity::OF_PROBES.into_iter().filter(|own| match own {
            Quantity::Tension => true,
            Quantity::Conductivity => !is_pore_water(header),
            _ => !is_tension,
        });
        quantities.find_map(|quantity| Sensor::measuring(quantity, index, header))
    }

    fn measuring(quantity: Quantity, index: usize, header: &Header) -> Option<Sensor> {
        let mut parts = header.parts_of(quantity);
        parts.words.retain(|word| WORDS.meaning("fillers", &squash(word)).is_none());
        let (meaning, rank, mut tag) = name(&mut parts, quantity)?;
        let letter = tag.clone();
        // `VWC(2)` is the second of an array.
        let (numbers, notes): (Vec<_>, _) =
            parts.notes.drain(..).partition(|note| note.parse::<u8>().is_ok());
        parts.notes = notes;
        tag.extend(numbers);
        // After a number, F may be a port's letter.
        if !tag.is_empty() && [" F", "_F", "_f"].iter().any(|end| header.text.ends_with(end)) {
            parts.unit = None;
        }
        tag.extend(parts.port.map(|port| port.to_string()));
        let mut is_plain = !["short_temperature", "conductivity"].contains(&meaning);
        if meaning == "temperature" && parts.has_serial {
            // A HOBO station calls every thermometer Temp, wherever it is.
            is_plain = parts.notes.iter().any(|note| squash(note).contains("soil"));
        }
        if parts.unit.is_some() {
            // Beside a unit, what else is in brackets is a label.
            tag.extend(parts.notes.drain(..).map(|note| squash(&note)));
        }
        let is_elsewhere = meaning != "soil_temperature" && is_not_soil(header);
        // `EC_p`, `EC_w` and `EC_e` are those of pore water and of an extract.
        let is_of_water = quantity == Quantity::Conductivity && ["p", "w", "e"].contains(&&*letter);
        // `Soil moisture (cb)` is a tension only by its unit.
        let is_water_content =
            quantity == Quantity::Tension && meaning == "moisture" && parts.unit.is_none();
        if quantity == Quantity::Temperature && is_elsewhere || is_of_water || is_water_content {
            return None;
        }
        let order = ["temperature", "short_temperature", "conductivity", "potential"]
            .iter()
            .position(|own| *own == meaning);
        let rank = rank + order.map_or(0, |order| 100 * (order + 1));
        let mut details = Details::of(&parts, quantity);
        // soilflow's own names have their units.
        if ["bulk_ec", "tension"].contains(&meaning) && rank == 0 && details.unknown.is_none() {
            details.scale = details.scale.or(Some(Scale::times(1.0)));
        }
        Some(Sensor { index, quantity, rank, is_plain, meaning, port: parts.port, tag, details })
    }

    pub fn depth_cm(&self) -> Option<f64> {
        self.details.depth_cm
    }
}

/// The meaning and rank of a header's name, and the number or letter that follows it.
fn name(parts: &mut Parts, quantity: Quantity) -> Option<(&'static str, usize, String)> {
    let known = |key: &str| {
        let fits = |meaning: &str| match meaning {
            "moisture" => matches!(quantity, Quantity::Moisture | Quantity::Tension),
            "tension" | "potential" => quantity == Quantity::Tension,
            "bulk_ec" | "conductivity" => quantity == Quantity::Conductivity,
            _ => quantity == Quantity::Temperature,
        };
        WORDS.ranked("names", key).filter(|(meaning, _)| fits(meaning))
    };
    let key = parts.key();
    let letter = parts.words.last().filter(|word| word.len() == 1).map(|word| squash(word));
    let mut splits = (1..=key.len().min(40)).rev().filter_map(|end| key.split_at_checked(end));
    splits.find_map(|(name, rest)| {
        let (meaning, rank) = known(name)?;
        let after =
            rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        if let Some(unit) = unit_after_name(after, quantity) {
            // `TC` and `SMF` are too short to hold a unit for certain.
            if name.len() < 3 && unit.is_some_and(|unit| unit.len() == 1 && unit != "%") {
                return None;
            }
            parts.unit = parts.unit.take().or(unit.map(String::from));
            return Some((meaning, rank, rest[..rest.len() - after.len()].to_string()));
        }
        (letter.as_deref() == Some(after)).then(|| (meaning, rank, rest.to_string()))
    })
}

/// Whether a header that is not understood may be that of a soil temperature.
pub(super) fn may_be_soil_temperature(header: &Header) -> bool {
    let has_degrees = header.text.contains(['°', '℃', '℉'])
        && header.parts_of(Quantity::Temperature).unit.is_some();
    (has_degrees || hints_at(header, "temperature"))
        && !is_not_soil(header)
        && !hints_at(header, "statistic")
}

/// Whether a header is that of a soil water tension, by its name or its unit.
pub(super) fn is_tension(header: &Header) -> bool {
    let words = header.text.split([' ', '_', ',', '(', ')', '[', ']']);
    let has_unit = words.into_iter().any(|word| WORDS.meaning("units", &squash(word)).is_some());
    hints_at(header, "tension") || (has_unit && hints_at(header, "moisture"))
}

/// Whether a header is that of the conductivity of soil water or of an extract, which is several
/// times the bulk soil's.
pub(super) fn is_pore_water(header: &Header) -> bool {
    hints_at(header, "pore_water") || ["ecp", "ecpw", "ecw", "ece"].contains(&header.key.as_str())
}
