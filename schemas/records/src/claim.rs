//! Which of the records with one key counts.
//!
//! The highest revision wins, and among equals the last received. A redelivery is not a new
//! arrival: it keeps the place of what it repeats.

use std::sync::Arc;

use crate::Digest;

crate::record! {
    /// What one source said about one key.
    pub struct Claim<K, V> {
        /// What it is about.
        pub key: K,
        /// Its place in the order of arrival.
        pub sequence: i64,
        /// The file, or the single message, that said it.
        pub source: Arc<str>,
        /// The hash of the message, or of the file when it was last read from its start.
        pub delivery: Digest,
        /// What was said.
        pub change: Change<V>,
    }

    /// What a claim does.
    #[serde(rename_all = "snake_case")]
    pub enum Change<V> {
        /// Gives a value.
        Assert {
            /// Any revision beats none.
            revision: Option<i64>,
            /// The record.
            value: V,
        },
        /// Takes back what this source has said. It may say so again.
        Withdraw,
        /// Takes back what all sources have said. A redelivery does not undo this.
        Retract,
    }
}

impl<V> Change<V> {
    /// Whether it gives a value.
    pub fn is_assertion(&self) -> bool {
        matches!(self, Change::Assert { .. })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Stands,
    Withdrawn,
    Retracted,
}

struct Said<'a, K, V> {
    claim: &'a Claim<K, V>,
    arrival: i64,
    status: Status,
}

/// The value that stands after one key's claims, given in order of arrival.
pub fn winner<'a, K: 'a, V: PartialEq>(
    claims: impl IntoIterator<Item = &'a Claim<K, V>>,
) -> Option<&'a V> {
    let mut said: Vec<Said<K, V>> = Vec::new();
    for claim in claims {
        match claim.change {
            Change::Retract => {
                said.iter_mut().for_each(|earlier| earlier.status = Status::Retracted)
            }
            Change::Withdraw => said
                .iter_mut()
                .filter(|earlier| {
                    earlier.claim.source == claim.source && earlier.status == Status::Stands
                })
                .for_each(|earlier| earlier.status = Status::Withdrawn),
            Change::Assert { .. } => assert(&mut said, claim),
        }
    }
    let standing = said.into_iter().filter(|said| said.status == Status::Stands);
    let ranked = standing.filter_map(|said| match &said.claim.change {
        Change::Assert { revision, value } => Some(((revision, said.arrival), value)),
        Change::Withdraw | Change::Retract => None,
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, value)| value)
}

fn assert<'a, K, V: PartialEq>(said: &mut Vec<Said<'a, K, V>>, claim: &'a Claim<K, V>) {
    let own_last = said.iter().rfind(|earlier| earlier.claim.source == claim.source);
    let repeated = match own_last {
        Some(last) if last.claim.change == claim.change => Some(last),
        // The file was edited, perhaps back to what it once said.
        Some(last) if last.claim.delivery != claim.delivery => None,
        _ => said.iter().find(|earlier| {
            earlier.claim.delivery == claim.delivery && earlier.claim.change == claim.change
        }),
    };
    let is_retracted = repeated.is_some_and(|earlier| earlier.status == Status::Retracted);
    said.push(Said {
        claim,
        arrival: repeated.map_or(claim.sequence, |earlier| earlier.arrival),
        status: if is_retracted { Status::Retracted } else { Status::Stands },
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step is a source, the bytes that it delivered, and a value, `withdraw` or `retract`.
    /// A value may carry a revision, as in `a@2`.
    fn outcome(steps: &[(&str, &str, &str)]) -> Option<String> {
        let claim = |(sequence, &(source, bytes, said)): (i64, &(&str, &str, &str))| Claim {
            key: (),
            sequence,
            source: source.into(),
            delivery: Digest::of_bytes(bytes.as_bytes()),
            change: match said {
                "withdraw" => Change::Withdraw,
                "retract" => Change::Retract,
                value => Change::Assert {
                    revision: value.split_once('@').map(|(_, revision)| revision.parse().unwrap()),
                    value: value.to_string(),
                },
            },
        };
        winner(&(0..).zip(steps).map(claim).collect::<Vec<_>>()).cloned()
    }

    #[test]
    fn scenarios() {
        let (old, fix) = (("f", "1", "a"), ("g", "2", "b"));
        let scenarios: [(&str, &[_], _); 11] = [
            ("the last received wins", &[old, fix], Some("b")),
            (
                "a revision beats arrival",
                &[("f", "1", "a@2"), ("g", "2", "b@1"), ("h", "3", "c")],
                Some("a@2"),
            ),
            ("a message sent again changes nothing", &[old, fix, ("h", "1", "a")], Some("b")),
            ("nor does a row that an edit left alone", &[old, fix, ("f", "3", "a")], Some("b")),
            ("a file edited back gives the old value", &[old, ("f", "2", "b"), old], Some("a")),
            ("another file may undo a correction", &[old, fix, ("h", "3", "a")], Some("a")),
            (
                "a withdrawn correction uncovers the old value",
                &[old, fix, ("g", "", "withdraw")],
                Some("a"),
            ),
            (
                "a file read again keeps its place",
                &[old, fix, ("f", "", "withdraw"), old],
                Some("b"),
            ),
            (
                "a copy outlives its original",
                &[old, ("h", "1", "a"), ("f", "", "withdraw")],
                Some("a"),
            ),
            (
                "a retraction outlasts redelivery",
                &[old, ("", "", "retract"), old, ("h", "1", "a")],
                None,
            ),
            ("but not a new value", &[old, ("", "", "retract"), fix], Some("b")),
        ];
        for (name, steps, expected) in scenarios {
            assert_eq!(outcome(steps).as_deref(), expected, "{name}");
        }
    }
}
