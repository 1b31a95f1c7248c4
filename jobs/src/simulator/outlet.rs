//! Where simulated reports go: as files into a folder, and from there perhaps to a farm.

use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use soilflow_engine::Farm;
use soilflow_engine::send::Sender;
use soilflow_records::{Kind, VNIR_WAVELENGTHS_NM};
use tempfile::TempDir;

use super::node::Report;

/// How many reports share one VNIR file.
const BATCH: usize = 1000;

pub struct Outlet {
    folder: PathBuf,
    /// The senders of chirps and VNIR rows, and the folder that is theirs to empty.
    farm: Option<([Sender; 2], TempDir)>,
    /// Of the first report in the batch.
    batch_name: Option<String>,
    batch_size: usize,
    vnir: String,
    truth: String,
    /// The inbox reads a table at once, and a recording a second later. This can even that out.
    pub vnir_delay: Duration,
}

const KINDS: [Kind; 2] = [Kind::Chirps, Kind::Vnir];

impl Outlet {
    pub fn folder(folder: &Path) -> Result<Outlet> {
        KINDS.iter().try_for_each(|kind| fs::create_dir_all(folder.join(kind.name())))?;
        Ok(Outlet {
            folder: folder.to_path_buf(),
            farm: None,
            batch_name: None,
            batch_size: 0,
            vnir: String::new(),
            vnir_delay: Duration::ZERO,
            truth: "node_id,time,permittivity,moisture\n".into(),
        })
    }

    pub fn farm(farm: &Farm) -> Result<Outlet> {
        let scratch = tempfile::tempdir()?;
        let outlet = Outlet::folder(scratch.path())?;
        Ok(Outlet {
            farm: Some(([Sender::new(farm, KINDS[0])?, Sender::new(farm, KINDS[1])?], scratch)),
            ..outlet
        })
    }

    pub fn put(&mut self, Report { capture, volts, permittivity, moisture }: Report) -> Result<()> {
        let (node, time) = (&capture.node_id, capture.time);
        let name = format!("{node}-{}", time.to_utc().format("%Y%m%dT%H%M%S"));
        let recording = self.folder.join("chirps").join(&name);
        fs::write(recording.with_extension("sigmf-data"), &capture.iq)?;
        fs::write(recording.with_extension("sigmf-meta"), soilflow_formats::sigmf_meta(&capture))?;
        writeln!(
            self.vnir,
            "{node},{time},{}",
            volts.map(|volts| format!("{volts:.4}")).join(",")
        )?;
        if self.farm.is_none() {
            writeln!(self.truth, "{node},{time},{permittivity:.4},{moisture:.4}")?;
        }
        self.batch_name.get_or_insert(name);
        self.batch_size += 1;
        if self.batch_size < BATCH { Ok(()) } else { self.end_batch() }
    }

    /// Writes or sends all that has been put.
    pub fn flush(&mut self) -> Result<()> {
        self.end_batch()?;
        if self.farm.is_none() {
            fs::write(self.folder.join("truth.csv"), &self.truth)?;
        }
        Ok(())
    }

    fn end_batch(&mut self) -> Result<()> {
        let Some(name) = self.batch_name.take() else { return Ok(()) };
        self.batch_size = 0;
        let bands = VNIR_WAVELENGTHS_NM.map(|nm| format!("vnir_{nm}")).join(",");
        let table = format!("node_id,time,{bands}\n{}", std::mem::take(&mut self.vnir));
        fs::write(self.folder.join("vnir").join(format!("from-{name}.csv")), table)?;
        for (sender, kind) in self.farm.iter().flat_map(|(senders, _)| senders).zip(KINDS) {
            let folder = self.folder.join(kind.name());
            if kind == Kind::Vnir {
                std::thread::sleep(self.vnir_delay);
            }
            sender.send(std::slice::from_ref(&folder))?;
            fs::remove_dir_all(&folder)?;
            fs::create_dir(&folder)?;
        }
        Ok(())
    }
}
