//! From what the sources deliver to claims and rejects in the journal.

use anyhow::{Context, Result};
use serde::Serialize;
use soilflow_graph::Input;
use soilflow_records::{Claim, Kind, Time};

use super::Driver;
use crate::journal::{LAYERS, PHOTOS, SAMPLES, SCENES};
use crate::sources::{Delivery, Item};
use crate::{Event, retraction};

impl Driver<'_> {
    pub(super) fn take(&mut self, delivery: Delivery) -> Result<()> {
        let Delivery { withdrawn, items, positions, notices, failure, lag, .. } = delivery;
        if !withdrawn.is_empty() {
            self.take_items(retraction::withdraw_deliveries(&self.journal, withdrawn)?)?;
        }
        self.take_items(items)?;
        positions
            .into_iter()
            .try_for_each(|(key, position)| self.additions.set_json(key, position))?;
        notices.iter().for_each(|notice| (self.report)(Event::Notice(notice)));
        self.summary.failures.extend(failure);
        self.lag.extend(lag);
        Ok(())
    }

    pub(super) fn take_items(&mut self, items: Vec<Item>) -> Result<()> {
        let now = self.options.now();
        items.into_iter().try_for_each(|item| self.journal_item(item, now))
    }

    fn journal_item(&mut self, item: Item, now: Time) -> Result<()> {
        let sequence = self.additions.next_sequence();
        match item {
            Item::Node(origin, key, change) => {
                let is_record = change.is_assertion();
                if is_record && let Err(reason) = self.days.has_room_for(&key) {
                    return self.additions.reject(
                        &origin.source,
                        format!("{} at {}", key.node_id, key.time),
                        reason,
                        now,
                    );
                }
                if is_record && key.time + self.resident.config().settings.notify.old_after >= now {
                    self.desk.freshness.hear(&key.node_id, key.time, &mut self.additions)?;
                }
                *self.summary.records.entry(key.sensor.kind()).or_default() += u64::from(is_record);
                self.additions.node_claim(origin.claim(sequence, key, change));
                Ok(())
            }
            Item::Sample(origin, key, change) => self.keep(
                SAMPLES,
                Kind::Samples,
                origin.claim(sequence, key, change),
                Input::Sample,
            ),
            Item::Scene(origin, key, change) => {
                self.keep(SCENES, Kind::Scenes, origin.claim(sequence, key, change), Input::Scene)
            }
            Item::Layer(origin, key, change) => {
                let kind = key
                    .split('/')
                    .next()
                    .and_then(|kind| kind.parse().ok())
                    .context("a layer has no kind")?;
                self.keep(LAYERS, kind, origin.claim(sequence, key, change), Input::Layer)
            }
            Item::Photo(origin, key, change) => {
                self.keep(PHOTOS, Kind::Photos, origin.claim(sequence, key, change), Input::Photo)
            }
            Item::Reject(place, reason) => {
                self.additions.reject(&place.source, place.position, reason, now)
            }
            Item::Capture { .. } => anyhow::bail!("a capture was not measured"),
        }
    }

    /// Journals a claim that the dataflow holds at all times.
    fn keep<K: Serialize, V: Serialize>(
        &mut self,
        section: &str,
        kind: Kind,
        claim: Claim<K, V>,
        input: fn(Claim<K, V>) -> Input,
    ) -> Result<()> {
        self.additions.claim(section, &claim)?;
        *self.summary.records.entry(kind).or_default() += u64::from(claim.change.is_assertion());
        self.updates.push((input(claim), 1));
        Ok(())
    }
}
