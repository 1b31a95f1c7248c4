//! Changes that a command asks for: retractions, new models, acknowledgements and retries.
//!
//! Only a run writes the journal. A command leaves its request in `data/requests`, and waits for
//! the run to answer it, or is that run itself.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use soilflow_graph::photos::PhotoModel;
use soilflow_graph::soil::{Mask, SoilModel};
use soilflow_records::{Digest, Time};
use soilflow_store::write_synced;

use crate::{Event, Farm, Options, Retraction, Until};

/// What a command can ask of the pipeline.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Withdraw records.
    Retract(Retraction),
    /// Read the input of the rejects again: all, or those whose source has this in its name.
    Retry(Option<String>),
    /// Stop repeating the open alerts that have all of these as their id, rule or subject.
    Acknowledge(Vec<String>),
    /// Classify photos with this model, or with the farm's own.
    UsePhotoModel(Option<PhotoModel>),
    /// Use the node model in this blob, or the shipped one.
    UseNodeModel(Option<Digest>),
    /// Find bare soil with this mask, or with the spectral-index rules.
    UseMask(Option<Mask>),
    /// Apply this model to scenes, in place of any from a library of the same name.
    AddLibrary(SoilModel),
    /// Stop applying the model from the library of this name.
    RemoveLibrary(String),
}

/// What was done, or why nothing was.
pub(crate) type Answer = Result<String, String>;

fn folder(farm: &Farm) -> PathBuf {
    farm.data().join("requests")
}

/// Has a request carried out, and returns a sentence on what was done.
pub fn submit(farm: &Farm, request: &Request, report: &mut dyn FnMut(Event)) -> Result<String> {
    let path = folder(farm).join(format!("{:020}-{}.request", Time::now().0, std::process::id()));
    write_synced(&path, &*serde_json::to_vec(request)?, false)?;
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

/// The oldest request that waits.
pub(crate) fn next(farm: &Farm) -> Result<Option<(PathBuf, Request)>> {
    let files =
        fs::read_dir(folder(farm)).into_iter().flatten().flatten().map(|entry| entry.path());
    let Some(path) =
        files.filter(|path| path.extension().is_some_and(|ending| ending == "request")).min()
    else {
        return Ok(None);
    };
    let request = serde_json::from_slice(&fs::read(&path)?)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some((path, request)))
}

pub(crate) fn answer(request: PathBuf, answer: &Answer) -> Result<()> {
    write_synced(&request.with_extension("answer"), &*serde_json::to_vec(answer)?, true)?;
    Ok(fs::remove_file(request)?)
}
