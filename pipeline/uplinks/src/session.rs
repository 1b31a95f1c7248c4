//! What a farm stores of its session on the broker, and the gaps that it can tell from that.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use soilflow_engine::Farm;
use soilflow_records::{Digest, Time};

/// The journal's state has the session under these two.
pub(crate) const PREFIX: &str = "mqtt/";
pub(crate) const NAME: &str = "session";
/// At QoS 0 nothing was promised, and a radio link loses more than a break of this length does.
const BREAK_AT_QOS_0: Duration = Duration::from_secs(180);
/// How often a quiet session at QoS 0 is stored, for a start to tell the length of its break.
const HEARTBEAT: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Session {
    /// The client id, unless the settings give one.
    pub own_id: String,
    /// A hash of the machine and folder that this id was made for.
    home: Digest,
    /// The id that the farm had in another home, until it has connected from this one.
    pub earlier_id: Option<String>,
    /// The filters that it was last subscribed to.
    pub filters: Vec<String>,
    /// When it was last known to be connected. `None` if it never was.
    pub heard_at: Option<Time>,
    /// Whether the last uplink came at QoS 1, at which brokers queue. `None` before the first.
    pub is_queued: Option<bool>,
}

impl Session {
    /// The stored session, or a new one. A copy of a farm gets an id of its own: with the
    /// original's, it would acknowledge uplinks that the original then never sees.
    pub fn of(farm: &Farm, stored: Option<Session>) -> Session {
        let machine = std::fs::read("/etc/machine-id").unwrap_or_default();
        let home = Digest::of(&(machine, farm.root().to_string_lossy()));
        let stored = stored.unwrap_or_default();
        if stored.home == home {
            return stored;
        }
        // Every broker must take an id of up to 23 letters and digits.
        let own_id = format!("soilflow{}", Digest::of(&(home, Time::now())).short());
        let earlier_id = stored.heard_at.map(|_| stored.own_id.clone());
        Session { own_id, home, earlier_id, ..stored }
    }

    /// Whether it should be stored, though no message has come.
    pub fn is_due(&self, now: Time) -> bool {
        self.is_queued == Some(false)
            && self.heard_at.is_some_and(|at| at.distance(now) >= HEARTBEAT)
    }

    /// The reason of the reject for what was published while the farm was away, if that is lost.
    pub fn gap(&self, broker_has_it: bool, now: Time) -> Option<String> {
        let since = self.heard_at?;
        let is_short = since.distance(now) < BREAK_AT_QOS_0;
        let cause = match (self.is_queued, &self.earlier_id) {
            // Until an uplink has come, the broker may be one that never keeps a session.
            (Some(false) | None, _) if is_short => return None,
            (Some(false), _) => "They come at QoS 0, which brokers do not keep. For ChirpStack, set \
                qos = 1 under [integration.mqtt]. The Things Stack has them in its storage integration"
                .into(),
            _ if broker_has_it => return None,
            (_, Some(id)) => format!(
                "The farm is in another folder or on another machine, so it has a new session. If \
                 the original no longer runs, client_id = \"{id}\" under [mqtt] fetches them"
            ),
            (_, None) => "The broker no longer has the farm's session, or broker or client_id has \
                changed. Mosquitto keeps it through a restart only with `persistence true`, and The \
                Things Stack keeps none"
                .into(),
        };
        Some(format!("gap: uplinks from {since} to {now} may be missing. {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_a_lost_session_or_a_long_break_at_qos_0() {
        let gap = |away_s: Option<u64>, is_queued, broker_has_it| {
            let heard_at = away_s.map(|away| Time(0) - Duration::from_secs(away));
            Session { heard_at, is_queued, ..Session::default() }.gap(broker_has_it, Time(0))
        };
        let (qos_0, qos_1) = (Some(false), Some(true));
        assert_eq!(gap(None, None, false), None, "the first connection");
        assert_eq!(gap(Some(9000), qos_1, true), None, "the broker has queued them");
        assert_eq!(gap(Some(5), qos_0, false), None, "The Things Stack keeps no session");
        assert_eq!(gap(Some(5), None, false), None, "nor before its first uplink");
        assert!(gap(Some(5), qos_1, false).is_some_and(|gap| gap.contains("session")));
        assert!(gap(Some(900), qos_0, true).is_some_and(|gap| gap.contains("QoS 0")));
    }
}
