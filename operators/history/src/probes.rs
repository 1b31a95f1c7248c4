//! What stands of a probe's rows for one depth and time, which may each give other properties.

use soilflow_records::{Change, Claim, Measurement, NodeClaim, Probe, Real, winner};

type Property = fn(&mut Probe) -> &mut Option<Real>;

/// A row is about the first of these that it has.
const PROPERTIES: [Property; 4] = [
    |probe| &mut probe.moisture,
    |probe| &mut probe.tension_kpa,
    |probe| &mut probe.bulk_ec,
    |probe| &mut probe.soil_temperature_c,
];

/// A claim under the place in [`PROPERTIES`] of what its row is about. One with no row has none.
type RowClaim<V> = Claim<Option<usize>, V>;

/// Each property's winner among one key's claims, given in order of arrival.
pub(crate) fn standing(claims: &[&NodeClaim]) -> Option<Probe> {
    let rows = unrevised(claims);
    let mut merged: Option<Probe> = None;
    for property in PROPERTIES {
        let claims = claims_of(property, &rows);
        let Some(mut row) = winner(&claims).cloned() else { continue };
        // The uplink and the frost are those of the first property that stands.
        let first = merged.get_or_insert_with(|| row.clone());
        *property(first) = *property(&mut row);
    }
    merged
}

fn restated<K, V, W>(claim: &Claim<K, V>, key: Option<usize>, change: Change<W>) -> RowClaim<W> {
    let (sequence, source, delivery) = (claim.sequence, claim.source.clone(), claim.delivery);
    Claim { key, sequence, source, delivery, change }
}

/// Without the rows that a higher revision about the same replaces, whatever their source and order.
fn unrevised(claims: &[&NodeClaim]) -> Vec<RowClaim<(Option<i64>, Probe)>> {
    let rows = claims.iter().filter_map(|claim| match &claim.change {
        Change::Assert { revision, value: Measurement::Probe(row) } => {
            let mut row = row.clone();
            let about = PROPERTIES.iter().position(|of| of(&mut row).is_some())?;
            Some(restated(
                claim,
                Some(about),
                Change::Assert { revision: *revision, value: (*revision, row) },
            ))
        }
        Change::Assert { .. } => None,
        Change::Withdraw => Some(restated(claim, None, Change::Withdraw)),
        Change::Retract => Some(restated(claim, None, Change::Retract)),
    });
    let mut rows: Vec<_> = rows.collect();
    for about in (0..PROPERTIES.len()).map(Some) {
        let own = rows.iter().filter(|row| row.key.is_none() || row.key == about);
        let highest = winner(own).and_then(|(revision, _)| *revision);
        rows.retain(|row| {
            row.key != about
                || matches!(row.change, Change::Assert { revision, .. } if revision >= highest)
        });
    }
    rows
}

/// The claims as they bear on one property.
///
/// A row that lacks it says nothing of it, unless that row replaces the one that gave it: one from
/// the same source that is about the same.
fn claims_of(property: Property, rows: &[RowClaim<(Option<i64>, Probe)>]) -> Vec<RowClaim<Probe>> {
    let mut own: Vec<RowClaim<Probe>> = Vec::new();
    for claim in rows {
        let change = match claim.change.clone() {
            Change::Assert { revision, value: (_, mut row) } => {
                let Probe { depth_cm, frame, is_frozen, .. } = row;
                let mut value = Probe { depth_cm, frame, is_frozen, ..Probe::default() };
                *property(&mut value) = *property(&mut row);
                let last = own.iter().rfind(|last| last.source == claim.source);
                match property(&mut value) {
                    Some(_) => Change::Assert { revision, value },
                    None if last.is_some_and(|last| last.key == claim.key) => Change::Withdraw,
                    None => continue,
                }
            }
            Change::Withdraw => Change::Withdraw,
            Change::Retract => Change::Retract,
        };
        own.push(restated(claim, claim.key, change));
    }
    own
}

#[cfg(test)]
mod tests {
    use soilflow_records::{Digest, NodeKey, Sensor, Time, real};

    use super::*;

    /// Each row is a source, and its moisture, tension, EC and temperature, where 0 is none.
    /// A source may carry a revision, as in `f@2`.
    fn outcome(rows: &[(&str, [u8; 4])]) -> [u8; 4] {
        let claim = |(sequence, (source, values)): (i64, &(&str, [u8; 4]))| {
            let (source, revision) = source.split_once('@').unwrap_or((source, ""));
            let mut row = Probe::default();
            for (property, value) in PROPERTIES.iter().zip(values) {
                *property(&mut row) = (*value > 0).then(|| real((*value).into()));
            }
            NodeClaim {
                key: NodeKey { node_id: "n".into(), time: Time(0), sensor: Sensor::Probe(None) },
                sequence,
                source: source.into(),
                delivery: Digest::of(&sequence),
                change: match values {
                    [0, 0, 0, 0] => Change::Withdraw,
                    _ => Change::Assert {
                        revision: revision.parse().ok(),
                        value: Measurement::Probe(row),
                    },
                },
            }
        };
        let claims: Vec<_> = (0..).zip(rows).map(claim).collect();
        let mut probe = standing(&Vec::from_iter(&claims)).unwrap_or_default();
        PROPERTIES.map(|property| property(&mut probe).map_or(0, |value| value.0 as u8))
    }

    #[test]
    fn scenarios() {
        let (wet, salty) = (("f", [1, 0, 0, 4]), ("g", [0, 0, 3, 0]));
        let scenarios: [(&str, &[_], _); 9] = [
            ("files add up", &[wet, salty], [1, 0, 3, 4]),
            (
                "so do the rows of one file",
                &[("f", [0, 2, 0, 0]), wet, ("f", [0, 0, 3, 0])],
                [1, 2, 3, 4],
            ),
            (
                "a correction changes what it gives",
                &[wet, salty, ("h", [5, 0, 0, 0])],
                [5, 0, 3, 4],
            ),
            ("a cell that is emptied goes", &[wet, salty, ("f", [1, 0, 0, 0])], [1, 0, 3, 0]),
            ("a file takes back only its own", &[wet, salty, ("f", [0; 4])], [0, 0, 3, 0]),
            ("a revision replaces a row whole", &[wet, salty, ("h@1", [5, 0, 0, 0])], [5, 0, 3, 0]),
            ("whichever comes first", &[("f@1", [5, 0, 0, 0]), wet], [5, 0, 0, 0]),
            ("until it is withdrawn", &[wet, ("h@1", [5, 0, 0, 0]), ("h", [0; 4])], [1, 0, 0, 4]),
            ("a file may take back all", &[wet, wet, ("f", [0; 4])], [0; 4]),
        ];
        for (name, rows, expected) in scenarios {
            assert_eq!(outcome(rows), expected, "{name}");
        }
    }
}
