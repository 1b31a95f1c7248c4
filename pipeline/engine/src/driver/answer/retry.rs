//! Reading rejected input again: when a person asks, when its time has come, or under a new mapping.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use soilflow_kafka::Partition;
use soilflow_records::{Digest, Kind, counted};

use super::Driver;
use crate::journal::{InputId, Standing, State};
use crate::sources::{self, Sources};
use crate::{Answer, LEEWAY, Until};

/// How long messages wait whose brokers could not be reached.
const TRY_BROKERS_AGAIN: Duration = Duration::from_secs(900);

impl Driver<'_> {
    /// What still fails comes back. A file that is named takes up a mapping that it had refused.
    pub(super) fn retry(&mut self, only: Option<&str>, sources: &mut Sources) -> Result<Answer> {
        let inputs = self.rejected(|input| only.is_none_or(|name| input.name().contains(name)));
        let all: usize =
            inputs.iter().map(|input| self.epoch.additions.rejects_of(input).count()).sum();
        let (mut tried, trouble) = self.retry_messages(&inputs, |_| true, sources)?;
        let files = self.files_among(&inputs);
        let refusing = match only {
            Some(name) => sources::refusing_files(self.epoch.journal()?, name)?,
            None => Vec::new(),
        };
        // Each reject goes in the commit that has its file due to be read again.
        self.commit()?;
        tried +=
            files.iter().map(|file| self.epoch.additions.clear_all_rejects(file)).sum::<usize>();
        self.retry_files(&files, &refusing, sources)?;

        let mut answer = format!("Trying the input of {} again.", counted(tried, "reject"));
        if !refusing.is_empty() {
            answer += &format!(" Reading {} by the new settings.", counted(refusing.len(), "file"));
        }
        if all > tried {
            answer += &format!(
                " {} stayed: the file or message is gone, or it was not about one. \
                 `soilflow rejects dismiss` clears such rejects.",
                counted(all - tried, "reject")
            );
        }
        answer.extend(trouble.map(|cause| format!(" {cause}.")));
        Ok(Ok(answer))
    }

    /// Does what has become due about input that was read earlier.
    pub(in crate::driver) fn do_input_chores(&mut self, sources: &mut Sources) -> Result<()> {
        if self.epoch.options.until == Until::Answered {
            return Ok(());
        }
        self.prune_outbox();
        self.follow_mappings(sources)?;
        let now = self.epoch.now();
        let due = &self.epoch.additions.chores().due;
        if due.iter().all(|(_, time)| *time > now) {
            return Ok(());
        }
        // Decoders take times this far ahead, so many loggers with fast clocks share one retry.
        let due = due.iter().filter(|(_, time)| *time <= now + LEEWAY);
        let mut due: Vec<InputId> = due.map(|(input, _)| input.clone()).collect();
        let all = BTreeSet::from_iter(due.clone());
        // What was retracted, mended or dismissed has no rejects, and is left alone.
        due.retain(|input| self.epoch.additions.rejects_of(input).next().is_some());
        self.commit()?;
        self.epoch.additions.edit_chores().due.retain(|(input, _)| !all.contains(input));
        self.retry_files(&self.files_among(&due), &[], sources)?;
        self.retry_messages_or_wait(&due, |_| true, sources)
    }

    /// Only messages that were refused whole are read again: the good rows of the others are
    /// stored, and another mapping might store them a second time under other keys.
    fn follow_mappings(&mut self, sources: &Sources) -> Result<()> {
        let settings = self.epoch.config.settings.clone();
        let mappings = (!settings.mappings.is_empty()).then(|| Digest::of(&settings.mappings));
        if self.epoch.additions.chores().mappings == mappings {
            return Ok(());
        }
        self.epoch.additions.ignore_columns(&settings)?;
        let mapped = self.rejected(|InputId { source, file }| {
            let is_mapped = |kind| settings.mapping(kind, file.as_deref(), Some(source)).is_some();
            Kind::ALL.into_iter().any(is_mapped)
        });
        self.retry_messages_or_wait(&mapped, Standing::is_whole, sources)?;
        self.epoch.additions.edit_chores().mappings = mappings;
        Ok(())
    }

    /// Deletes what `send` left for a message, once that is committed and nothing of it is rejected.
    fn prune_outbox(&mut self) {
        let additions = &self.epoch.additions;
        let spent = additions.chores().outbox.iter().filter(|(_, (input, epoch))| {
            *epoch < additions.committed && additions.rejects_of(input).next().is_none()
        });
        for folder in spent.map(|(folder, _)| folder.clone()).collect::<Vec<_>>() {
            // One that cannot be deleted costs only its room.
            let _ = std::fs::remove_dir_all(self.epoch.farm.outbox().join(&folder));
            self.epoch.additions.edit_chores().outbox.remove(&folder);
        }
    }

    fn files_among(&self, inputs: &[InputId]) -> Vec<InputId> {
        let is_there = |InputId { source, .. }: &&InputId| {
            source.starts_with("inbox/") && self.epoch.farm.root().join(&**source).exists()
        };
        inputs.iter().filter(is_there).cloned().collect()
    }

    /// The journal must have every position that the sources have delivered.
    fn retry_files(
        &mut self,
        files: &[InputId],
        forced: &[String],
        sources: &mut Sources,
    ) -> Result<()> {
        if files.is_empty() && forced.is_empty() {
            return Ok(());
        }
        let state = State::load(self.epoch.journal()?)?;
        let files = files.iter().map(|file| (&*file.source, false));
        for (file, is_forced) in files.chain(forced.iter().map(|file| (file.as_str(), true))) {
            sources::mark_for_retry(&state, file, is_forced, &mut self.epoch.additions)?;
        }
        self.commit()?;
        let journal = self.epoch.journal()?;
        sources.restart(&State::load(journal)?, journal)
    }

    fn retry_messages_or_wait(
        &mut self,
        inputs: &[InputId],
        is_meant: fn(&Standing) -> bool,
        sources: &Sources,
    ) -> Result<()> {
        if self.epoch.config.settings.kafka.brokers().is_some()
            && self.retry_messages(inputs, is_meant, sources)?.1.is_some()
        {
            let later = self.epoch.now() + TRY_BROKERS_AGAIN;
            let topics = inputs.iter().filter(|input| !input.source.starts_with("inbox/"));
            topics.for_each(|input| self.epoch.additions.set_due(input.clone(), later));
        }
        Ok(())
    }

    /// Returns how many rejects had their message read again, and why the others could not.
    fn retry_messages(
        &mut self,
        inputs: &[InputId],
        is_meant: fn(&Standing) -> bool,
        sources: &Sources,
    ) -> Result<(usize, Option<String>)> {
        let mut messages: BTreeMap<Partition, BTreeMap<i64, Vec<_>>> = BTreeMap::new();
        for input in inputs {
            for (number, reject) in
                self.epoch.additions.rejects_of(input).filter(|own| is_meant(own.1))
            {
                if let Some((id, offset)) = reject.message {
                    let partition = (input.source.to_string(), id);
                    let of_message = messages.entry(partition).or_default().entry(offset);
                    of_message.or_default().push((input, number));
                }
            }
        }
        let (mut tried, mut trouble) = (0, None);
        for (partition, mut wanted) in messages {
            while !wanted.is_empty() {
                let (delivery, found) =
                    match sources.read_again(&partition, &wanted.keys().copied().collect()) {
                        Ok(read) => read,
                        Err(error) => {
                            trouble = Some(format!("{error:#}"));
                            break;
                        }
                    };
                let Some(last) = found.last() else { break };
                let read = wanted.extract_if(..=*last, |_, _| true);
                let read = read.filter(|(offset, _)| found.contains(offset));
                let mut doubted = BTreeSet::new();
                for (input, number) in read.flat_map(|(_, rejects)| rejects) {
                    self.epoch.additions.doubt_reject(input, number);
                    doubted.insert(input);
                    tried += 1;
                }
                self.take(delivery)?;
                doubted
                    .into_iter()
                    .for_each(|input| self.epoch.additions.drop_doubted_rejects(input));
                self.commit()?;
            }
        }
        Ok((tried, trouble))
    }
}
