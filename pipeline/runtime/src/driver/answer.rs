//! Carrying out what commands ask for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use soilflow_kafka::Partition;
use soilflow_records::counted;
use soilflow_tables::Reject;

use super::Driver;
use crate::Retraction;
use crate::journal::{State, standing_rejects};
use crate::requests::{Answer, Request};
use crate::sources::{self, Item, Sources};

impl Driver<'_> {
    pub(super) fn carry_out(&mut self, request: Request, sources: &mut Sources) -> Result<Answer> {
        let (additions, updates) = (&mut self.additions, &mut self.updates);
        match request {
            Request::Retract(retraction) => self.retract(&retraction),
            Request::Retry(source) => self.retry(source.as_deref(), sources),
            Request::Acknowledge(names) => {
                self.desk.acknowledge(&names, self.options.now(), additions)
            }
            Request::UseNodeModel(blob) => self.resident.use_node_model(blob, additions, updates),
            Request::UseMask(mask) => self.resident.use_mask(mask, additions, updates),
            Request::UsePhotoModel(model) => {
                self.resident.use_photo_model(model, additions, updates)
            }
            Request::AddLibrary(model) => {
                self.resident.set_library(model.input.clone(), Some(model), additions, updates)
            }
            Request::RemoveLibrary(name) => {
                self.resident.set_library(name, None, additions, updates)
            }
        }
    }

    fn retract(&mut self, retraction: &Retraction) -> Result<Answer> {
        let pair_within = self.resident.config().settings.nodes.pair_within;
        let items = match retraction.resolve(&self.journal, pair_within)? {
            Ok(items) => items,
            Err(cause) => return Ok(Err(cause)),
        };
        if matches!(retraction, Retraction::File(_)) {
            // Or trying its rejects again would bring the file back.
            let files: BTreeSet<_> = items.iter().filter_map(Item::source).collect();
            let is_of_file =
                |reject: &Reject| files.contains(&*sources::source_of(&self.farm, reject));
            let rejects = standing_rejects(&self.journal)?.into_iter();
            self.additions.clear(rejects.filter(|(_, reject)| is_of_file(reject)).collect())?;
        }
        let count = items.len();
        self.take_items(items)?;
        Ok(Ok(format!("Retracted {}.", counted(count, "record"))))
    }

    /// Each reject goes in the commit that has its input read again, or due to be.
    fn retry(&mut self, only: Option<&str>, sources: &mut Sources) -> Result<Answer> {
        let mut rejects = standing_rejects(&self.journal)?;
        rejects.retain(|(_, reject)| only.is_none_or(|name| reject.source.contains(name)));
        let all = rejects.len();
        let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut messages: BTreeMap<Partition, BTreeMap<i64, Vec<_>>> = BTreeMap::new();
        for (sequence, reject) in rejects {
            if let Some((partition, offset)) = sources::message_of(&reject) {
                messages
                    .entry(partition)
                    .or_default()
                    .entry(offset)
                    .or_default()
                    .push((sequence, reject));
            } else if reject.source.starts_with("inbox/")
                && self.farm.root().join(&*reject.source).exists()
            {
                files.entry(reject.source.clone()).or_default().push((sequence, reject));
            }
        }
        let (mut tried, mut trouble) = (0, String::new());
        for (partition, mut wanted) in messages {
            while !wanted.is_empty() {
                let (delivery, found) =
                    match sources.read_again(&partition, &wanted.keys().copied().collect()) {
                        Ok(read) => read,
                        Err(error) => {
                            trouble = format!(" {error:#}.");
                            break;
                        }
                    };
                let Some(last) = found.last() else { break };
                let read: Vec<_> = wanted.extract_if(..=*last, |_, _| true).collect();
                let cleared: Vec<_> = read
                    .into_iter()
                    .filter(|(offset, _)| found.contains(offset))
                    .flat_map(|(_, rejects)| rejects)
                    .collect();
                tried += cleared.len();
                self.additions.clear(cleared)?;
                self.take(delivery)?;
                self.epoch()?;
            }
        }
        if !files.is_empty() {
            for (file, rejects) in files {
                tried += rejects.len();
                sources::position_keys(&file)
                    .into_iter()
                    .try_for_each(|key| self.additions.unset(key))?;
                self.additions.clear(rejects)?;
            }
            self.epoch()?;
            sources.restart(&State::load(&self.journal)?)?;
        }
        let left = match all - tried {
            0 => String::new(),
            left => format!(
                " {} stayed: the file or message is gone, or it was not about one.",
                counted(left, "reject")
            ),
        };
        Ok(Ok(format!("Trying the input of {} again.{left}{trouble}", counted(tried, "reject"))))
    }
}
