//! Taking a farm over, and finishing what its last run left undone.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use soilflow_store::{Blobs, Journal, write_synced};

use super::{Driver, LOOK, run_locked};
use crate::cluster::{self, Order};
use crate::commit::Writer;
use crate::config::ConfigFiles;
use crate::dataflow::Dataflow;
use crate::sources::{KAFKA, Sources};
use crate::tables::Tables;
use crate::tasks::Tasks;
use crate::{
    Command, Epoch, Event, Farm, Options, Problems, Rows, State, Summary, Until, requests,
};

/// In `data/`, from when a rebuild is asked for until the journal knows of it.
const REBUILD: &str = "rebuild";
/// How often to try for a lock that is held, but not by a run.
const LOCK_TRIES: usize = 600;

/// Runs a farm's pipeline, or in a cluster this process's part of it.
pub fn run(farm: &Farm, options: &Options, report: &mut dyn FnMut(Event)) -> Result<Summary> {
    if options.cluster.as_ref().is_some_and(|cluster| !cluster.is_leader()) {
        return cluster::follow(farm, options, report).map(|()| Summary::default());
    }
    run_locked(farm, lock(farm)?, options, report)
}

/// Derives every table again from the journal, and does every task again.
pub fn rebuild(farm: &Farm, options: &Options, report: &mut dyn FnMut(Event)) -> Result<Summary> {
    let lock = lock(farm).context("stop the farm first")?;
    // Without the journal, the tables would be all that is left.
    Journal::read(&farm.storage()?)?
        .context("the farm has no table observations to rebuild from")?;
    write_synced(&farm.data().join(REBUILD), std::io::empty(), true)?;
    run_locked(farm, lock, options, report)
}

fn lock(farm: &Farm) -> Result<File> {
    // `status` shares the lock for an instant, which a busy machine can stretch.
    for _ in 0..LOCK_TRIES {
        if let Some(lock) = farm.lock()? {
            return Ok(lock);
        }
        std::thread::sleep(LOOK);
        if farm.is_running() {
            break;
        }
    }
    bail!("soilflow is already running on {}", farm.root().display())
}

impl<'a> Driver<'a> {
    /// Starts to read, loads what is resident, and finishes the epoch that the last run may have died in.
    pub(super) fn recover(
        farm: &Farm,
        dataflow: Dataflow,
        options: &Options,
        report: &'a mut dyn FnMut(Event),
    ) -> Result<(Driver<'a>, Sources)> {
        let (registry, storage) = (farm.registry(), farm.storage_to_write()?);
        let journal = Journal::open(&storage)?;
        let state = State::load(&journal)?;
        let (mut additions, mut files) =
            (state.next_epoch(), ConfigFiles::restore(farm, &state, options.until)?);
        // A request to do without farm.toml must be heard before its absence refuses the start.
        if let Some((_, Command::Confirm(file))) = requests::next(farm)? {
            files.confirm(file);
        }
        files.refresh(&mut additions, options.now())?;
        additions.forget_deleted_files(farm);
        // They connect and read while the tables are opened. Nothing is taken from them until then.
        let sources = Sources::start(farm, options, &files.config, &state, &journal, &storage)?;

        let (marker, mut rows) = (farm.data().join(REBUILD), Rows::default());
        let is_rebuild = marker.exists();
        let mut tables = Tables::open(registry, &storage, is_rebuild)?;
        let mut epoch = Epoch {
            farm: farm.clone(),
            options: options.clone(),
            config: files.config.clone(),
            blobs: Blobs::new(&storage),
            storage: storage.clone(),
            recovery: tables.recover(state.last_commit()?, is_rebuild, &journal, &mut rows)?,
            writer: Writer::new(journal, tables),
            problems: Problems::restore(&state)?,
            additions,
            rows,
            updates: Default::default(),
            outputs: Default::default(),
            summary: Summary::default(),
            unread: 0,
            is_settled: false,
            is_revising: false,
        };
        let services = registry.services.iter().map(|restore| restore(&state, &mut epoch));
        let (services, settings) = (services.collect::<Result<_>>()?, &files.config.settings);
        let mut driver = Driver {
            tasks: Tasks::restore(&state, is_rebuild, &mut epoch)?,
            started_with: (settings.server.clone(), settings.storage.clone()),
            lag: BTreeMap::new(),
            heard_at: Instant::now(),
            is_first: true,
            committing: None,
            receipts: Vec::new(),
            epoch,
            report,
            dataflow,
            files,
            services,
        };
        driver.configure()?;
        driver.commit()?;
        if is_rebuild {
            std::fs::remove_file(marker)?;
        }
        driver.tidy()?;
        driver.report_status();

        let settings = driver.epoch.config.text.clone();
        let (positions, is_once) = (state.under(KAFKA)?, options.until != Until::Stopped);
        driver.dataflow.order(Order::Start { settings, positions, is_once })?;
        Ok((driver, sources))
    }
}
