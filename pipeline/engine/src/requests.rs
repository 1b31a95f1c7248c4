//! Changes that a command asks for, such as retractions, new models and retries.
//!
//! Only a run writes the journal. A command leaves its request in `data/requests`, and waits for
//! the run to answer it, or is that run itself.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use soilflow_records::Time;
use soilflow_store::write_synced;

use crate::{Epoch, Event, Farm, FarmFile, Options, Service, Until};

/// What was done, or why nothing was, for the user to read.
pub type Answer = Result<String, String>;

/// Something that a command can ask of a feature.
pub trait Request: Serialize + DeserializeOwned + 'static {
    /// What tells it from other requests.
    const NAME: &'static str;
    /// The service that carries it out.
    type Service: Service;

    /// All input so far is committed, and the answer is given once this epoch is. An error ends the
    /// run, so whatever is the user's fault belongs in the answer.
    fn carry_out(self, service: &mut Self::Service, epoch: &mut Epoch) -> Result<Answer>;
}

/// What a command can ask of a run.
#[derive(Serialize, Deserialize)]
pub enum Command {
    /// Withdraw all that came from the file of this name, or whose path ends so.
    RetractFile(String),
    /// Withdraw what one file has said of one series, if anything.
    RetractSeries {
        /// Its path from the farm's folder.
        file: String,
        /// As [`Section::DATED_BY`](crate::Section::DATED_BY) names it.
        series: String,
    },
    /// Read the input of the rejects again: all, or those whose source has this in its name.
    Retry(Option<String>),
    /// Clear the rejects whose source has this in its name.
    Dismiss(String),
    /// Take one of the farm's files as meant, though it is gone or empty.
    Confirm(FarmFile),
    /// A [`Request`], by its name.
    Feature(String, Box<RawValue>),
}

fn folder(farm: &Farm) -> PathBuf {
    farm.data().join("requests")
}

/// Has a feature's request carried out, and returns a sentence on what was done.
pub fn submit<R: Request>(
    farm: &Farm,
    request: &R,
    report: &mut dyn FnMut(Event),
) -> Result<String> {
    Command::Feature(R::NAME.into(), to_raw_value(request)?).submit(farm, report)
}

impl Command {
    /// Has it carried out, and returns a sentence on what was done.
    pub fn submit(&self, farm: &Farm, report: &mut dyn FnMut(Event)) -> Result<String> {
        let name = format!("{:020}-{}.request", Time::now().0, std::process::id());
        let path = folder(farm).join(name);
        write_synced(&path, &*serde_json::to_vec(self)?, false)?;
        let answer = path.with_extension("answer");
        loop {
            if let Some(bytes) = crate::config::read_bytes(&answer)? {
                fs::remove_file(&answer)?;
                return serde_json::from_slice::<Answer>(&bytes)?.map_err(|cause| anyhow!(cause));
            }
            let Some(lock) = farm.lock()? else {
                std::thread::sleep(Duration::from_millis(100));
                continue;
            };
            let ran = crate::driver::run_locked(farm, lock, &Options::new(Until::Answered), report);
            if ran.is_err() {
                // A command that failed must not take effect at some later run.
                let _ = fs::remove_file(&path);
            }
            ran?;
        }
    }
}

/// The oldest request that waits. One that cannot be read is refused, so that it stops no run.
pub(crate) fn next(farm: &Farm) -> Result<Option<(PathBuf, Command)>> {
    let files =
        fs::read_dir(folder(farm)).into_iter().flatten().flatten().map(|entry| entry.path());
    let Some(path) =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "request")).min()
    else {
        return Ok(None);
    };
    match serde_json::from_slice(&fs::read(&path)?) {
        Ok(request) => Ok(Some((path, request))),
        Err(_) => {
            let cause = "another version of soilflow runs this farm. Restart it, and try again";
            answer(path, &Err(cause.into()))?;
            next(farm)
        }
    }
}

pub(crate) fn answer(request: PathBuf, answer: &Answer) -> Result<()> {
    write_synced(&request.with_extension("answer"), &*serde_json::to_vec(answer)?, true)?;
    Ok(fs::remove_file(request)?)
}
