//! The steps of an epoch, for statuses.

use anyhow::Result;
use chrono_tz::Tz;
use soilflow_engine::{Epoch, Journaled, Service, State, Until};
use soilflow_nodes::{LeftBehind, Now};
use soilflow_records::Time;

use crate::Statuses;

pub(crate) struct StatusService {
    statuses: Statuses,
    /// By node, from when its first reading has been awaited. No input says that.
    awaited: Journaled<Time>,
}

impl StatusService {
    pub fn restore(state: &State, _: &mut Epoch) -> Result<StatusService> {
        let (mut statuses, awaited) = (Statuses::default(), Journaled::restore(state, "awaited/")?);
        for (id, since) in awaited.iter() {
            statuses.nodes.entry(id.as_str().into()).or_default().awaited_since = Some(*since);
        }
        Ok(StatusService { statuses, awaited })
    }

    /// Notes the nodes that are listed and have not reported, unless input may be waiting.
    fn note_awaited(&mut self, epoch: &mut Epoch) -> Result<()> {
        if epoch.unread > 0 || epoch.options.until == Until::Answered {
            return Ok(());
        }
        let (now, nodes) = (epoch.now(), &mut self.statuses.nodes);
        for (id, node) in nodes.iter_mut() {
            // A time that is still to come was given by a wrong clock.
            let since = node.is_awaited().then(|| node.awaited_since.map_or(now, |at| at.min(now)));
            if let Some(since) = since.filter(|_| since != node.awaited_since) {
                self.awaited.insert(id, since);
            }
            node.awaited_since = since;
        }
        let is_over = |id: &&String| nodes.get(id.as_str()).is_none_or(|it| !it.is_awaited());
        for id in Vec::from_iter(self.awaited.keys().filter(is_over).cloned()) {
            self.awaited.remove(&id);
        }
        self.awaited.save(&mut epoch.additions)
    }
}

impl Service for StatusService {
    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        for (LeftBehind(alert), count) in epoch.outputs.take::<(LeftBehind, isize)>() {
            let node = self.statuses.nodes.entry(alert.subject.clone()).or_default();
            node.is_changed = true;
            node.left_behind.retain(|kept| *kept != alert);
            node.left_behind.extend((count > 0).then_some(alert));
        }
        let ticks = epoch.outputs.take::<(Now, isize)>();
        let ticked = ticks.into_iter().find_map(|(Now(now), count)| (count > 0).then_some(now));
        let now = ticked.or(self.statuses.clock.map(|(now, _)| now)).unwrap_or_else(|| epoch.now());
        let zone = epoch.config.settings.time_zone.unwrap_or(Tz::UTC);
        self.statuses.follow(&mut epoch.rows, now, zone);
        self.note_awaited(epoch)
    }
}
