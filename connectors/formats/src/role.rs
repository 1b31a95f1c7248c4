//! The things that a column can hold, and how a header says which.

use crate::header::Header;
use crate::parts::{Parts, SAMPLING};
use crate::units::{Quantity, Scale};

/// Something that a table can hold.
#[derive(Clone, Copy)]
pub(crate) struct Role {
    /// Its name in a mapping.
    pub name: &'static str,
    /// Its usual headers, squashed and separated by spaces, the most telling first.
    pub headers: &'static str,
}

pub(crate) const fn role(name: &'static str, headers: &'static str) -> Role {
    Role { name, headers }
}

pub(crate) const REVISION: Role = role("revision", "revision rev");
pub(crate) const DEPTH: Role = role("depth_cm", "depth sensordepth probedepth soildepth tiefe");

/// What a header says beyond its name, as `vwc_5cm (%)` does.
#[derive(Clone, Default)]
pub(crate) struct Details {
    /// Of a range, its middle.
    pub depth_cm: Option<f64>,
    pub scale: Option<Scale>,
    /// Something in brackets that is neither.
    pub unknown: Option<String>,
}

impl Details {
    pub fn of(parts: &Parts, quantity: Quantity) -> Details {
        Details {
            depth_cm: parts.depth_cm.map(|(top, bottom)| (top + bottom) / 2.0),
            scale: parts.unit.as_ref().and_then(|unit| quantity.scale(unit)),
            unknown: parts.notes.last().cloned(),
        }
    }
}

/// Reads the squashed rest of a word that starts with a name, as in `depthcm` and `VWCAvg`.
///
/// `None` if it is anything but a unit and a way to sample.
pub(crate) fn unit_after_name(rest: &str, quantity: Quantity) -> Option<Option<&str>> {
    let rest = SAMPLING.iter().fold(rest, |rest, word| {
        rest.strip_prefix(word).or(rest.strip_suffix(word)).unwrap_or(rest)
    });
    if rest.is_empty() { Some(None) } else { quantity.scale(rest).map(|_| Some(rest)) }
}

impl Role {
    /// The rank of the name that a header has, and what the rest of it says.
    pub(crate) fn details(self, header: &Header, quantity: Quantity) -> Option<(usize, Details)> {
        let names = || self.headers.split(' ');
        let mut parts =
            names().any(|name| header.key.contains(name)).then(|| header.parts_of(quantity))?;
        let has_depths = Quantity::OF_PROBES.contains(&quantity);
        if parts.port.is_some() || (parts.depth_cm.is_some() && !has_depths) {
            return None;
        }
        let key = parts.key();
        let (rank, unit) = names().enumerate().find_map(|(rank, name)| {
            Some((rank, unit_after_name(key.strip_prefix(name)?, quantity)?))
        })?;
        parts.unit = parts.unit.or(unit.map(String::from));
        Some((rank, Details::of(&parts, quantity)))
    }

    pub fn is_measured_by(self, header: &Header, quantity: Quantity) -> bool {
        self.details(header, quantity).is_some()
    }

    pub fn is_named_by(self, header: &Header) -> bool {
        header.rank(self.headers).is_some()
    }
}

/// The unit in a mapped header: in brackets, or a first or last word that cannot be a port's letter.
pub(crate) fn unusual_details(header: &Header, quantity: Quantity) -> Details {
    let mut parts = header.parts_of(quantity);
    parts.unit.take_if(|unit| {
        let is_letter = unit.len() == 1 && unit != "%" && quantity != Quantity::Length;
        is_letter && !header.notes.iter().any(|note| note.trim() == unit)
    });
    let is_sensor = Quantity::OF_PROBES.contains(&quantity);
    parts.depth_cm.take_if(|_| !is_sensor);
    Details::of(&parts, quantity)
}
