//! The steps of an epoch, for statuses.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono_tz::Tz;
use soilflow_engine::{Epoch, Journaled, Service, State, Until};
use soilflow_nodes::{LeftBehind, Now};
use soilflow_records::{NodeId, Time};

use crate::Statuses;

pub(crate) struct StatusService {
    statuses: Statuses,
    /// By node, from when its first reading has been awaited. No input says that.
    awaited: Journaled<Time>,
    /// The nodes that have been judged since `awaited` was brought up to date.
    unnoted: BTreeSet<NodeId>,
    /// When that was.
    noted_at: Option<Time>,
}

impl StatusService {
    pub fn restore(state: &State, _: &mut Epoch) -> Result<StatusService> {
        let (mut statuses, awaited) = (Statuses::default(), Journaled::restore(state, "awaited/")?);
        for (id, since) in awaited.iter() {
            statuses.nodes.edit(id.as_str().into()).awaited_since = Some(*since);
        }
        Ok(StatusService { statuses, awaited, unnoted: BTreeSet::new(), noted_at: None })
    }

    /// Notes the nodes that are listed and have not reported, unless input may be waiting.
    fn note_awaited(&mut self, epoch: &mut Epoch) -> Result<()> {
        if epoch.unread > 0 || epoch.options.until == Until::Answered {
            return Ok(());
        }
        let (now, nodes) = (epoch.now(), &mut self.statuses.nodes.all);
        // A time that is still to come was given by a wrong clock.
        if self.noted_at.replace(now) > Some(now) {
            self.unnoted.extend(nodes.keys().cloned());
        }
        for id in std::mem::take(&mut self.unnoted) {
            let since = nodes.get_mut(&id).and_then(|node| {
                let since = node.awaited_since.map_or(now, |at| at.min(now));
                node.awaited_since = node.is_awaited().then_some(since);
                node.awaited_since
            });
            match since {
                Some(since) if self.awaited.get(&*id) == Some(&since) => {}
                Some(since) => self.awaited.insert(&id, since),
                None => _ = self.awaited.remove(&id),
            }
        }
        self.awaited.save(&mut epoch.additions)
    }
}

impl Service for StatusService {
    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        for (LeftBehind(alert), count) in epoch.outputs.take::<(LeftBehind, isize)>() {
            let node = self.statuses.nodes.edit(alert.subject.clone());
            node.left_behind.retain(|kept| *kept != alert);
            node.left_behind.extend((count > 0).then_some(alert));
        }
        let ticks = epoch.outputs.take::<(Now, isize)>();
        let ticked = ticks.into_iter().find_map(|(Now(now), count)| (count > 0).then_some(now));
        let now = ticked.or(self.statuses.clock.map(|(now, _)| now)).unwrap_or_else(|| epoch.now());
        let zone = epoch.config.settings.time_zone.unwrap_or(Tz::UTC);
        self.unnoted.extend(self.statuses.follow(&mut epoch.rows, now, zone));
        self.note_awaited(epoch)
    }
}
