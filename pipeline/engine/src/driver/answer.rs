//! Carrying out what commands ask for.

mod retry;

use anyhow::Result;
use soilflow_records::counted;

use super::Driver;
use crate::journal::InputId;
use crate::section::NO_MATCH;
use crate::sources::{self, Sources};
use crate::{Answer, Command, FarmFile, Withdrawal};

impl Driver<'_> {
    pub(super) fn carry_out(&mut self, command: Command, sources: &mut Sources) -> Result<Answer> {
        match command {
            Command::RetractFile(name) => self.retract_file(name),
            Command::RetractSeries { file, series } => self.retract_series(file, series),
            Command::Retry(source) => self.retry(source.as_deref(), sources),
            Command::Dismiss(source) => Ok(self.dismiss(&source)),
            Command::Confirm(file) => self.confirm(file, sources),
            Command::Feature(name, request) => {
                match self.epoch.farm.registry().requests.get(&*name) {
                    Some(carry_out) => {
                        carry_out(request.get(), &mut self.services, &mut self.epoch)
                    }
                    None => Ok(Err("the soilflow that runs this farm is too old for that".into())),
                }
            }
        }
    }

    fn retract_file(&mut self, name: String) -> Result<Answer> {
        let (farm, ending) = (self.epoch.farm.clone(), format!("/{name}"));
        let source_of = |input: &InputId| sources::source_of(&farm, input);
        let is_named = move |source: &str| source == name || source.ends_with(&ending);
        let Withdrawal { delivery, mut sources, .. } =
            self.find(Withdrawal::of_sources(is_named.clone()))?;
        sources.extend(self.rejected(|_| true).iter().map(source_of).filter(|own| is_named(own)));
        let file = match &*Vec::from_iter(sources) {
            [] => return Ok(Err(NO_MATCH.into())),
            [file] => file.clone(),
            several => {
                let names = several.join(", ");
                let cause =
                    format!("several files have that name: {names}. Give one of these in full");
                return Ok(Err(cause));
            }
        };
        let additions = &mut self.epoch.additions;
        let inputs = additions.rejected_inputs().chain(additions.accounted_inputs());
        let of_file: Vec<_> = inputs.filter(|own| source_of(own) == file).cloned().collect();
        let mut rejects = 0;
        for input in of_file {
            // Or trying its rejects again would bring the file back.
            rejects += additions.clear_all_rejects(&input);
            additions.note_columns(input, None)?;
        }
        let mut answer = format!("Retracted {}.", counted(delivery.len(), "record"));
        answer.extend((rejects > 0).then(|| format!(" Cleared {}.", counted(rejects, "reject"))));
        self.take(delivery)?;
        Ok(Ok(answer))
    }

    fn retract_series(&mut self, file: String, series: String) -> Result<Answer> {
        let delivery = self.find(Withdrawal::of_series(file, series))?.delivery;
        let answer = format!("Retracted {}.", counted(delivery.len(), "record"));
        self.take(delivery)?;
        Ok(Ok(answer))
    }

    /// Clears rejects whose input is given up. The journal keeps them.
    fn dismiss(&mut self, name: &str) -> Answer {
        let inputs = self.rejected(|input| input.name().contains(name));
        match inputs.iter().map(|input| self.epoch.additions.clear_all_rejects(input)).sum() {
            0 => Err(format!("no rejected input has {name:?} in its name")),
            count => Ok(format!("Dismissed {}.", counted(count, "reject"))),
        }
    }

    /// Takes a file as a person meant it, though it is gone or empty.
    fn confirm(&mut self, file: FarmFile, sources: &Sources) -> Result<Answer> {
        self.files.confirm(file);
        self.follow_files(sources)?;
        Ok(match self.epoch.additions.whole_reject_of(file.name()) {
            Some(reject) => Err(format!("{}: {}", file.name(), reject.reason)),
            None => Ok(format!("The farm now goes by {} as it is.", file.name())),
        })
    }

    /// The inputs that have rejects. The farm's own files are mended or confirmed instead.
    fn rejected(&self, is_meant: impl Fn(&InputId) -> bool) -> Vec<InputId> {
        let is_input =
            |own: &&InputId| FarmFile::ALL.iter().all(|file| file.name() != &*own.source);
        let inputs = self.epoch.additions.rejected_inputs().filter(is_input);
        inputs.filter(|input| is_meant(input)).cloned().collect()
    }
}
