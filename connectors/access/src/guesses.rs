//! Slowing the guessing of tokens.
//!
//! Each wrong token adds a second to its address's debt, which time pays off. A token is answered
//! when the debt before it is small, right or wrong: were a right one answered sooner, a guesser
//! would send thousands at once and wait for none. Two kinds of right token skip that queue, so that
//! a guesser locks out no neighbour: one too long to guess, and one that the address has shown before.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use blake3::Hash;

const DEBT_OF_A_GUESS: Duration = Duration::from_secs(1);
/// Slips of the finger cost nothing.
const FREE_DEBT: Duration = Duration::from_secs(2);
/// A token that would wait longer than this is turned away unjudged.
pub const MOST_WAIT: Duration = Duration::from_secs(5);
const UNGUESSABLE_CHARACTERS: usize = 20;
const MOST_ADMITTED: usize = 10_000;

pub(crate) struct Guesses {
    /// When each address's debt is paid.
    debts: HashMap<IpAddr, Instant>,
    admitted: HashSet<(IpAddr, Hash)>,
    is_behind_proxy: bool,
}

/// One address for all that one machine can choose among.
fn machine(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        address if address.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Guesses {
    pub fn new(is_behind_proxy: bool) -> Guesses {
        Guesses { debts: HashMap::new(), admitted: HashSet::new(), is_behind_proxy }
    }

    /// How long a token's answer must wait, or `None` if it gets none. `right` has the key and the
    /// length of a token that is somebody's.
    pub fn wait_for(
        &mut self,
        from: IpAddr,
        right: Option<(Hash, usize)>,
        now: Instant,
    ) -> Option<Duration> {
        let from = machine(from);
        if right.is_some_and(|(key, characters)| {
            characters >= UNGUESSABLE_CHARACTERS || self.admitted.contains(&(from, key))
        }) {
            return Some(Duration::ZERO);
        }
        self.debts.retain(|_, paid_at| *paid_at > now);
        let debt = self.debts.get(&from).map_or(Duration::ZERO, |paid_at| *paid_at - now);
        let wait = Some(debt.saturating_sub(FREE_DEBT)).filter(|wait| *wait <= MOST_WAIT)?;
        if right.is_none() {
            tracing::warn!("a wrong token came from {from}");
            self.debts.insert(from, now + debt + DEBT_OF_A_GUESS);
        }
        Some(wait)
    }

    /// Notes that an address has been let in with a token.
    pub fn admit(&mut self, from: IpAddr, key: Hash) {
        if !self.is_behind_proxy && self.admitted.len() < MOST_ADMITTED {
            self.admitted.insert((machine(from), key));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    fn short() -> (Hash, usize) {
        (blake3::hash(b"short"), UNGUESSABLE_CHARACTERS - 1)
    }

    #[test]
    fn guesses_sent_at_once_from_one_machine_are_judged_one_a_second() {
        for addresses in [["2001:db8::1", "2001:db8::2"], ["127.0.0.9", "::1"]] {
            let (mut guesses, start) = (Guesses::new(false), Instant::now());
            let mut judged_in = |second: u64| {
                let now = start + Duration::from_secs(second);
                let all = addresses.iter().cycle().take(100);
                let waits = all.filter_map(|from| guesses.wait_for(address(from), None, now));
                waits.map(|wait| wait.as_secs()).collect::<Vec<_>>()
            };
            assert_eq!(judged_in(0), [0, 0, 0, 1, 2, 3, 4, 5]);
            assert!((1..60).all(|second| judged_in(second) == [5]));
        }
    }

    #[test]
    fn a_lucky_guess_is_answered_no_sooner_than_a_wrong_one() {
        let (mut guesses, now) = (Guesses::new(false), Instant::now());
        let from = address("192.0.2.1");
        for _ in 0..20 {
            assert_eq!(
                guesses.wait_for(from, Some(short()), now),
                guesses.wait_for(from, None, now)
            );
        }
    }

    #[test]
    fn a_guesser_holds_up_no_other_address_no_long_token_and_none_that_was_let_in_before() {
        let (from, now, at_once) = (address("192.0.2.1"), Instant::now(), Some(Duration::ZERO));
        for is_behind_proxy in [false, true] {
            let mut guesses = Guesses::new(is_behind_proxy);
            guesses.admit(from, short().0);
            while guesses.wait_for(from, None, now).is_some() {}
            let long = (blake3::hash(b"long"), UNGUESSABLE_CHARACTERS);
            assert_eq!(guesses.wait_for(from, Some(long), now), at_once);
            assert_eq!(guesses.wait_for(address("192.0.2.2"), Some(short()), now), at_once);
            let known = guesses.wait_for(from, Some(short()), now);
            assert_eq!(known, at_once.filter(|_| !is_behind_proxy));
            assert_eq!(guesses.wait_for(from, Some(short()), now + 2 * MOST_WAIT), at_once);
        }
    }
}
