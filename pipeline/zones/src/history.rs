//! What the journal keeps of each field's zones: its lock, and the zones that were sampled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use soilflow_engine::{Answer, Epoch, Request, Service, State};
use soilflow_formats::sheet_id;
use soilflow_records::{Shared, Time, counted, record};

use crate::composites::{Campaign, Untied};
use crate::{ZoneMap, Zoned};

const KEY: &str = "zones/";

record! {
    /// What has been settled about one field's zones. It outlasts the field.
    #[derive(Default)]
    pub struct ZoneHistory {
        /// The field.
        pub field_id: Arc<str>,
        /// Its lock.
        pub lock: Option<Lock>,
        /// All zones that it was locked to or sampled in.
        pub kept: Vec<Shared<ZoneMap>>,
        /// When it was locked, and to which zoning, or unlocked. The oldest comes first.
        #[serde(default)]
        pub changes: Vec<(Time, Option<String>)>,
        /// The zoning of each campaign whose sheet names none.
        pub ties: Vec<(Campaign, String)>,
    }

    /// Zones that new data leaves as they are.
    pub struct Lock {
        /// The zones.
        pub zones: Shared<ZoneMap>,
        /// Those that the data gave when the user chose these, if they were others.
        pub declined: Option<Shared<ZoneMap>>,
    }

    /// Locks the zones of some fields.
    pub struct LockZones {
        /// By field.
        pub locks: Vec<(Arc<str>, Lock)>,
        /// Whether their newest results by zone were taken in these zones, whichever they are tied to.
        pub with_samples: bool,
    }

    /// Lets the zones of the fields with these names follow the data again. With no names, of all.
    pub struct UnlockZones(pub Vec<String>);
}

impl ZoneHistory {
    pub(crate) fn stored(state: &State) -> Result<BTreeMap<String, Shared<ZoneHistory>>> {
        state.under(KEY)
    }

    /// The zones that a campaign was taken in, if that is settled.
    pub(crate) fn zones_of(&self, campaign: &Campaign) -> Option<&Shared<ZoneMap>> {
        let tied = || self.ties.iter().find(|(own, _)| own == campaign).map(|(_, id)| id);
        let zoning_id = campaign.zoning_id.as_ref().or_else(tied)?;
        self.kept.iter().find(|zones| zones.has_id(zoning_id))
    }

    /// The zones that it was locked to at the end of a time's day.
    pub fn locked_on(&self, time: Time) -> Option<&Shared<ZoneMap>> {
        let (_, zoning_id) = self.changes.iter().rfind(|(since, _)| since.day() <= time.day())?;
        self.kept.iter().find(|zones| Some(&zones.zoning_id) == zoning_id.as_ref())
    }

    fn keep(&mut self, zones: Shared<ZoneMap>) {
        if self.kept.iter().all(|kept| kept.zoning_id != zones.zoning_id) {
            self.kept.push(zones);
        }
    }
}

/// Keeps the fields' histories, and ties each new campaign to the zones that it was taken in.
pub struct ZoneKeeper {
    histories: BTreeMap<String, Shared<ZoneHistory>>,
    untied: BTreeSet<Untied>,
    current: BTreeMap<Arc<str>, Shared<Zoned>>,
    /// The zones when the farm last had nothing to do, or at the start. Only those can have been
    /// sampled: a scene that comes with the lab's sheet came after the sampling.
    settled: Option<BTreeMap<Arc<str>, Shared<Zoned>>>,
}

impl ZoneKeeper {
    pub(crate) fn restore(state: &State, epoch: &mut Epoch) -> Result<ZoneKeeper> {
        let histories = ZoneHistory::stored(state)?;
        histories.values().for_each(|history| epoch.updates.insert(history.clone()));
        Ok(ZoneKeeper {
            histories,
            untied: BTreeSet::new(),
            current: BTreeMap::new(),
            settled: None,
        })
    }

    fn edit(
        &mut self,
        field_id: &str,
        epoch: &mut Epoch,
        edit: impl FnOnce(&mut ZoneHistory),
    ) -> Result<()> {
        let old = self.histories.remove(field_id);
        let blank = ZoneHistory { field_id: field_id.into(), ..ZoneHistory::default() };
        let mut history = old.as_deref().cloned().unwrap_or(blank);
        edit(&mut history);
        let history = Shared::new(history);
        epoch.additions.set(format!("{KEY}{field_id}"), &history)?;
        old.into_iter().for_each(|old| epoch.updates.remove(old));
        epoch.updates.insert(history.clone());
        self.histories.insert(field_id.into(), history);
        Ok(())
    }

    /// The zones to tie a campaign to now. Those that lack a zone which it names are the last resort.
    fn choose(
        &self,
        Untied { field_id, campaign, zones }: &Untied,
        is_settled: bool,
    ) -> Option<ZoneMap> {
        let history = self.histories.get(&**field_id);
        if history.is_some_and(|history| history.zones_of(campaign).is_some()) {
            return None;
        }
        let settled = self.settled.as_ref()?.get(field_id);
        let current =
            self.current.get(field_id).filter(|_| is_settled || campaign.zoning_id.is_some());
        let then = history.zip(campaign.time).and_then(|(history, time)| history.locked_on(time));
        let lock = then.or_else(|| Some(&history?.lock.as_ref()?.zones));
        let candidates = match lock.filter(|_| campaign.zoning_id.is_none()) {
            Some(lock) => vec![ZoneMap::clone(lock)],
            None => settled.into_iter().chain(current).map(|zoned| ZoneMap::of(zoned)).collect(),
        };
        let found = |map: &ZoneMap| zones.iter().filter(|zone| map.find(zone).is_some()).count();
        let mut candidates = candidates.iter();
        let chosen = match &campaign.zoning_id {
            Some(zoning_id) => candidates.find(|map| map.has_id(zoning_id)),
            None => (candidates.clone().find(|map| found(map) == zones.len()))
                .or_else(|| candidates.find(|map| is_settled && found(map) > 0)),
        };
        chosen.cloned()
    }

    fn tie(&mut self, is_settled: bool, epoch: &mut Epoch) -> Result<()> {
        let chosen =
            self.untied.iter().filter_map(|it| Some((it.clone(), self.choose(it, is_settled)?)));
        for (Untied { field_id, campaign, .. }, zones) in Vec::from_iter(chosen) {
            self.edit(&field_id, epoch, |history| {
                if campaign.zoning_id.is_none() {
                    history.ties.push((campaign, zones.zoning_id.clone()));
                }
                history.keep(Shared::new(zones));
            })?;
        }
        Ok(())
    }
}

impl Service for ZoneKeeper {
    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        let mut zones = epoch.outputs.take::<(Shared<Zoned>, isize)>();
        zones.sort_by_key(|(_, count)| *count);
        for (zoned, count) in zones {
            self.current.remove(&zoned.order.field_id);
            self.current.extend((count > 0).then(|| (zoned.order.field_id.clone(), zoned)));
        }
        self.settled.get_or_insert_with(|| self.current.clone());
        let untied = epoch.outputs.take::<(Untied, isize)>();
        if untied.is_empty() {
            return Ok(());
        }
        for (campaign, count) in untied {
            self.untied.remove(&campaign);
            self.untied.extend((count > 0).then_some(campaign));
        }
        self.tie(false, epoch)
    }

    fn review(&mut self, epoch: &mut Epoch) -> Result<()> {
        if epoch.is_settled {
            self.tie(true, epoch)?;
            self.settled = Some(self.current.clone());
        }
        Ok(())
    }
}

impl Request for LockZones {
    const NAME: &'static str = "lock zones";
    type Service = ZoneKeeper;

    fn carry_out(self, keeper: &mut ZoneKeeper, epoch: &mut Epoch) -> Result<Answer> {
        let (mut lines, now) = (Vec::new(), epoch.now());
        for (field_id, lock) in self.locks {
            let ZoneMap { zoning_id, zones, .. } = ZoneMap::clone(&lock.zones);
            let (count, id) = (counted(zones.len(), "zone"), sheet_id(&zoning_id));
            lines.push(format!("Locked {count} of field {field_id}, as zoning {id}."));
            keeper.edit(&field_id, epoch, |history| {
                let newest = history.ties.iter().map(|(campaign, _)| campaign.time).max();
                let is_astray = |it: &&mut (Campaign, String)| Some(it.0.time) == newest && it.1 != zoning_id;
                let astray = Vec::from_iter(history.ties.iter_mut().filter(is_astray));
                if self.with_samples {
                    astray.into_iter().for_each(|(_, tied)| tied.clone_from(&zoning_id));
                } else if !astray.is_empty() {
                    lines.push("  Its results by zone stay with the earlier zones. If the newest were taken in these, lock again with --with-samples.".into());
                }
                history.changes.push((now, Some(zoning_id.clone())));
                history.keep(lock.zones.clone());
                history.lock = Some(lock);
            })?;
        }
        Ok(Ok(lines.join("\n")))
    }
}

impl Request for UnlockZones {
    const NAME: &'static str = "unlock zones";
    type Service = ZoneKeeper;

    fn carry_out(self, keeper: &mut ZoneKeeper, epoch: &mut Epoch) -> Result<Answer> {
        let locked = keeper.histories.values().filter(|history| history.lock.is_some());
        let locked = Vec::from_iter(locked.map(|history| history.field_id.clone()));
        if locked.is_empty() {
            return Ok(Err("no field's zones are locked".into()));
        }
        let meant = match crate::stored::named(&locked, |id| id, &self.0) {
            Ok(meant) => meant,
            Err(name) => {
                return Ok(Err(format!(
                    "the zones of {name:?} are not locked; these are: {}",
                    locked.join(", ")
                )));
            }
        };
        let (mut lines, now) = (Vec::new(), epoch.now());
        for field_id in meant {
            keeper.edit(field_id, epoch, |history| {
                history.lock = None;
                history.changes.push((now, None));
            })?;
            lines.push(format!(
                "Unlocked field {field_id}. Its zones follow its layers and scenes again."
            ));
        }
        Ok(Ok(lines.join("\n")))
    }
}
