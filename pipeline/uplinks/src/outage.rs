//! When to try the broker again, and when its failures are a problem.

use std::time::{Duration, Instant};

use soilflow_mqtt::Error;

const FIRST_WAIT: Duration = Duration::from_millis(250);
/// Short, since at QoS 0 all that is published meanwhile is lost.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A broker that is back sooner has only restarted.
const GRACE: Duration = Duration::from_secs(5);
/// A connection of this age is sound. Another client with its id would have taken over by then.
pub(crate) const STEADY: Duration = Duration::from_secs(2 * LONGEST_WAIT.as_secs());
/// So many connections in a row may be taken and soon closed, before that is a problem.
const MOST_DROPS: u32 = 3;

/// The failures since the last steady connection.
#[derive(Default)]
pub(crate) struct Outage {
    /// The first failure since the farm was last subscribed.
    since: Option<Instant>,
    failures: u32,
    drops: u32,
}

impl Outage {
    /// Notes a failure. Returns its cause, once that is a problem.
    pub fn failed(&mut self, error: &Error, was_connected: bool) -> Option<String> {
        self.failures += 1;
        self.drops = if was_connected { self.drops + 1 } else { 0 };
        let since = *self.since.get_or_insert_with(Instant::now);
        if self.is_flapping() {
            let cause = "it keeps closing the connection, as when a copy of this farm uses the \
                         same client id. Set client_id under [mqtt] in farm.toml";
            return Some(cause.into());
        }
        (!error.may_pass() || since.elapsed() >= GRACE).then(|| error.to_string())
    }

    /// Notes that the broker has answered a subscription.
    pub fn subscribed(&mut self) {
        self.since = None;
    }

    /// Whether a new connection shows nothing until it is [`STEADY`].
    pub fn is_flapping(&self) -> bool {
        self.drops > MOST_DROPS
    }

    /// How long to wait before the next try.
    pub fn wait(&self) -> Duration {
        LONGEST_WAIT.min(FIRST_WAIT * (1 << self.failures.saturating_sub(1).min(8)))
    }
}
