//! `nodes.csv`.
//!
//! A change is first made to the stays that the file gives. The file is then edited, and kept only
//! if it gives just those.

use anyhow::{Context, Result, bail, ensure};
use chrono_tz::Tz;
use encoding_rs::{Encoding, UTF_8};
use geo::InteriorPoint;
use soilflow_engine::{Farm, FarmFile};
use soilflow_formats::ColumnAccount;
use soilflow_records::{Field, Installation, LonLat, Time, real};
use soilflow_settings::Settings;

use crate::files::{self, Original};
use crate::sheet::Sheet;
use crate::text::{self, Spelling};
use crate::{Editor, Version, check_name, check_not_lost};

const HEADER: &str = "node_id,lon,lat\n";
/// What a node takes with it when it is moved.
const CARRIED: [&str; 5] =
    ["node_id", "placement", "curve", "antenna_spacing_cm", "moisture_offset"];
const CM_IN: [(&str, f64); 4] = [("mm", 0.1), ("m", 100.0), ("in", 2.54), ("ft", 30.48)];

/// Where a node lies.
#[derive(Clone, Copy)]
pub struct Spot {
    /// On the ground.
    pub position: LonLat,
    /// For readings that give no depth.
    pub depth_cm: Option<f64>,
}

impl Spot {
    /// A place well inside a field, to a centimetre.
    pub fn middle_of(field: &Field) -> Option<LonLat> {
        let (point, round) =
            (field.boundary.interior_point()?, |own: f64| (own * 1e7).round() / 1e7);
        Some(LonLat { lon: real(round(point.x())), lat: real(round(point.y())) })
    }

    fn apply(self, stay: &mut Installation) {
        (stay.position, stay.depth_cm) = (Some(self.position), self.depth_cm.map(real));
    }
}

/// What can be done to a node that is listed.
#[derive(Clone, Copy)]
pub enum NodeChange {
    /// It lies elsewhere from a time on. Earlier readings stay where they were taken.
    Move(Spot, Time),
    /// It was taken away at a time.
    End(Time),
    /// Its last stay was always there.
    Correct(Spot),
    /// It was listed by mistake.
    Unlist,
}

impl Editor {
    /// The rows of `nodes.csv`, by node and time. A node's [`Version`] is that of its own.
    pub fn stays(&self) -> Result<Vec<Installation>> {
        Ok(NodesFile::open(self)?.1.stays)
    }

    /// Lists a node. With no `since`, it has always been there.
    pub fn add_node(&self, node_id: &str, spot: Spot, since: Option<Time>) -> Result<()> {
        let node_id = check_name(node_id)?;
        files::change(&self.farm, || {
            let (original, file) = NodesFile::open(self)?;
            let is_new = file.stays.iter().all(|stay| *stay.node_id != *node_id);
            ensure!(
                is_new,
                "the node {node_id:?} is listed already. Choose it in the list to move it"
            );
            let mut stay = Installation { since, ..Installation::unlisted(node_id.into()) };
            spot.apply(&mut stay);
            let mut draft = file.draft()?;
            let (row, column) = (draft.sheet.add_row(None), draft.column("node_id").0);
            draft.sheet.set_text(row, column, node_id);
            draft.set_spot(row, spot)?;
            since.iter().for_each(|since| draft.set_time(row, "since", *since));
            let wanted = [file.stays.clone(), vec![stay]].concat();
            Ok(vec![original.replace(file.checked(&draft.sheet, &wanted)?)])
        })
    }

    /// Changes a node that is listed.
    pub fn change_node(&self, node_id: &str, seen: &Version, change: NodeChange) -> Result<()> {
        files::change(&self.farm, || {
            let (original, file) = NodesFile::open(self)?;
            let (own, others): (Vec<_>, Vec<_>) =
                file.stays.iter().cloned().partition(|stay| *stay.node_id == *node_id);
            seen.check(&Version::of(&own), &format!("The node {node_id:?}"))?;
            let wanted = [others, change.apply(own)?].concat();
            let mut draft = file.draft()?;
            let (column, mut rows) = (draft.column("node_id").0, draft.sheet.rows());
            rows.retain(|row| draft.sheet.cell(*row, column) == node_id);
            // Rows may be in any order, so each is tried as that of the last stay.
            let mut outcome = Err(anyhow::anyhow!("cannot find its row in nodes.csv"));
            for last in rows.iter().rev() {
                if outcome.is_err() {
                    outcome = file.checked(&draft.clone().edited(change, &rows, *last)?, &wanted);
                }
            }
            Ok(vec![original.replace(outcome?)])
        })
    }
}

impl NodeChange {
    /// A node's stays after it.
    fn apply(self, mut stays: Vec<Installation>) -> Result<Vec<Installation>> {
        let last = stays.last_mut().context("this node is not listed")?;
        if let NodeChange::Move(_, time) | NodeChange::End(time) = self {
            let is_later = last.since.is_none_or(|since| since < time);
            ensure!(is_later, "choose a time after the node was put where it last lay");
        }
        match self {
            NodeChange::Move(spot, time) => {
                let is_free = *last.until.get_or_insert(time) <= time;
                ensure!(is_free, "choose a time after the node was taken away");
                let mut next = Installation { since: Some(time), until: None, ..last.clone() };
                spot.apply(&mut next);
                stays.push(next);
            }
            NodeChange::End(time) => last.until = Some(time),
            NodeChange::Correct(spot) => spot.apply(last),
            NodeChange::Unlist => stays.clear(),
        }
        Ok(stays)
    }
}

struct NodesFile<'a> {
    farm: &'a Farm,
    settings: Settings,
    text: String,
    spelling: Spelling,
    stays: Vec<Installation>,
}

impl NodesFile<'_> {
    fn open(Editor { farm, in_force }: &Editor) -> Result<(Original, NodesFile<'_>)> {
        let original = Original::read(farm.root().join(FarmFile::Nodes.name()))?;
        let settings = farm.settings()?;
        let stays = farm.read_nodes(original.bytes(), &settings, Time::now()).0;
        let stays = stays.context("nodes.csv must be mended first")?;
        check_not_lost(FarmFile::Nodes, stays.is_empty(), in_force.installations.is_empty())?;
        let label = settings.nodes_mapping().and_then(|own| own.encoding.as_ref());
        let encoding = label.and_then(|label| Encoding::for_label(label.as_bytes()));
        let (text, spelling) = text::decode(original.bytes(), encoding.unwrap_or(UTF_8));
        Ok((original, NodesFile { farm, settings, text, spelling, stays }))
    }

    fn read(&self, text: &str) -> Result<(Result<Vec<Installation>>, Vec<ColumnAccount>)> {
        let bytes = self.spelling.encode(text)?;
        let (stays, account) = self.farm.read_nodes(&bytes, &self.settings, Time::now());
        Ok((stays, account.columns))
    }

    fn draft(&self) -> Result<Draft> {
        let mut text = self.text.clone();
        if self.stays.is_empty() && self.read(&text)?.1.is_empty() {
            text += if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += HEADER;
        }
        let mut columns = self.read(&text)?.1;
        let named = columns.iter().filter(|own| own.header != format!("column {}", own.position));
        let headers: Vec<_> = named.map(|own| (own.position - 1, own.header.as_str())).collect();
        ensure!(!headers.is_empty(), "nodes.csv has no header, so it must be edited by hand");
        let sheet = Sheet::open(&text, &headers).context("nodes.csv must be edited by hand")?;
        if self.stays.is_empty() {
            // The reader gives its columns a meaning only if there is a row.
            let mut filled = sheet.clone();
            let row = filled.add_row(None);
            (0..filled.width()).for_each(|column| filled.set(row, column, "1"));
            columns = self.read(&filled.text())?.1;
        }
        Ok(Draft { sheet, columns, zone: self.settings.time_zone.unwrap_or(Tz::UTC) })
    }

    /// The bytes of a sheet, if it gives these stays.
    fn checked(&self, sheet: &Sheet, wanted: &[Installation]) -> Result<Vec<u8>> {
        let comparable = |stays: &[Installation]| {
            let mut stays = stays.to_vec();
            for depth in stays.iter_mut().filter_map(|stay| stay.depth_cm.as_mut()) {
                *depth = real((depth.0 * 100.0).round());
            }
            stays.sort();
            stays
        };
        let found = self.read(&sheet.text())?.0.context("nodes.csv would not be valid")?;
        ensure!(
            comparable(&found) == comparable(wanted),
            "nodes.csv would not be read back as this was meant, so nothing was saved. \
             Use a plainer name, or edit the file by hand"
        );
        self.spelling.encode(&sheet.text())
    }
}

/// The file while it is edited.
#[derive(Clone)]
struct Draft {
    sheet: Sheet,
    columns: Vec<ColumnAccount>,
    zone: Tz,
}

impl Draft {
    fn find(&self, name: &str) -> Option<(usize, Option<String>)> {
        let found = self.columns.iter().find(|own| own.read_as.as_deref() == Some(name));
        found.map(|own| (own.position - 1, own.unit.clone()))
    }

    /// The index and the unit of the column that is read as a name. It is added if there is none.
    fn column(&mut self, name: &str) -> (usize, Option<String>) {
        self.find(name).unwrap_or_else(|| {
            let index = self.sheet.add_column(name);
            let (position, read_as) = (index + 1, Some(name.into()));
            self.columns.push(ColumnAccount { position, read_as, ..ColumnAccount::default() });
            (index, None)
        })
    }

    fn edited(mut self, change: NodeChange, rows: &[usize], last: usize) -> Result<Sheet> {
        match change {
            NodeChange::Move(spot, time) => {
                let row = self.sheet.add_row(Some(last));
                for (column, _) in CARRIED.map(|name| self.find(name)).into_iter().flatten() {
                    self.sheet.copy(last, row, column);
                }
                self.set_spot(row, spot)?;
                self.set_time(row, "since", time);
            }
            NodeChange::End(time) => self.set_time(last, "until", time),
            NodeChange::Correct(spot) => self.set_spot(last, spot)?,
            NodeChange::Unlist => rows.iter().rev().for_each(|row| self.sheet.remove_row(*row)),
        }
        Ok(self.sheet)
    }

    fn set_spot(&mut self, row: usize, Spot { position, depth_cm }: Spot) -> Result<()> {
        let [(lon, system), (lat, _)] = ["lon", "lat"].map(|name| self.column(name));
        if let Some(system) = system.filter(|own| own != "°" && !own.ends_with(":4326")) {
            bail!("the positions in nodes.csv are in {system}, so they must be entered there");
        }
        let has_commas =
            self.sheet.rows().iter().any(|own| self.sheet.cell(*own, lon).contains(','));
        let number =
            |value: f64| value.to_string().replace('.', if has_commas { "," } else { "." });
        self.sheet.set(row, lon, &number(position.lon.0));
        self.sheet.set(row, lat, &number(position.lat.0));
        if depth_cm.is_some() || self.find("depth_cm").is_some() {
            let (column, unit) = self.column("depth_cm");
            let scale = CM_IN.iter().find(|(own, _)| Some(*own) == unit.as_deref());
            let depth = depth_cm.map(|depth| depth / scale.map_or(1.0, |(_, cm)| *cm));
            let depth = depth.map(|depth| number((depth * 1e6).round() / 1e6));
            self.sheet.set(row, column, &depth.unwrap_or_default());
        }
        Ok(())
    }

    /// With its offset, so that it stays the same instant if the farm's zone changes.
    fn set_time(&mut self, row: usize, name: &str, time: Time) {
        let column = self.column(name).0;
        self.sheet.set(row, column, &time.to_utc().with_timezone(&self.zone).to_rfc3339());
    }
}
