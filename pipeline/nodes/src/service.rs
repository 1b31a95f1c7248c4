//! The steps of an epoch, for nodes.

use anyhow::Result;
use soilflow_engine::sources::Delivery;
use soilflow_engine::{Epoch, Service, State, Status, Until, Withdrawal};
use soilflow_history::{Claims, Revision};
use soilflow_records::{Day, Digest};
use soilflow_store::Journal;

use crate::clock::Clock;
use crate::days::Days;
use crate::devices::Devices;
use crate::intake::Intake;
use crate::requests::ModelInUse;
use crate::{Nodes, journal, rows};

/// The one owner of every node's days.
pub struct NodeService {
    pub(crate) intake: Intake,
    pub(crate) days: Days,
    pub(crate) model: ModelInUse,
    devices: Devices,
    clock: Clock,
    /// How many readings the workers hold.
    held: i64,
}

impl NodeService {
    pub(crate) fn restore(state: &State, epoch: &mut Epoch) -> Result<NodeService> {
        let mut days = Days::restore(state, epoch)?;
        rows::missing(epoch).into_iter().for_each(|missing| days.derive_again(&missing));
        Ok(NodeService {
            intake: Intake::default(),
            days,
            model: ModelInUse::restore(state, &epoch.blobs)?,
            devices: Devices::load(state)?,
            clock: Clock::restore(state)?,
            held: 0,
        })
    }

    /// Brings the dataflow's time, and which readings lie ahead of it, up to date.
    ///
    /// `claims` are those of the epoch that is about to be derived.
    fn follow_clock(&mut self, claims: &[(Day, Claims)], epoch: &mut Epoch) -> Result<()> {
        let now = epoch.now();
        self.days.follow_clock(now, claims, epoch)?;
        self.clock.tick(now, self.days.newest(), epoch)
    }
}

impl Service for NodeService {
    fn configure(&mut self, epoch: &mut Epoch) -> Result<()> {
        self.model.state_settings(epoch);
        Ok(())
    }

    fn take(&mut self, delivery: &mut Delivery, epoch: &mut Epoch) -> Result<()> {
        let mut run = delivery.take_run::<Nodes>()?;
        for claim in &mut run.claims {
            if let Some(device) = claim.device.take() {
                self.devices.place(&device, &mut claim.key, &mut epoch.additions)?;
            }
        }
        let earlier = self.intake.earlier_claims(run.doubtful_keys(), &self.days, epoch)?;
        self.intake.add(run.settle(&earlier), &self.days, epoch)
    }

    fn withdraw(&self, withdrawal: &mut Withdrawal, journal: &Journal) -> Result<()> {
        let claims = journal::claims_by(journal, withdrawal.is_source())?;
        withdrawal.cancel::<Nodes>(claims);
        Ok(())
    }

    fn has_input(&self) -> bool {
        !self.intake.is_empty()
    }

    fn backlog(&self) -> usize {
        self.days.backlog()
    }

    fn before_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        if let Some(faults) = self.devices.take_faults() {
            epoch.problems.set("devices", faults);
        }
        let claims = self.intake.finish(epoch);
        self.follow_clock(&claims, epoch)?;
        for (node, day) in self.days.open(&claims, epoch)? {
            rows::replace_day(node, day, &mut epoch.rows);
        }
        journal::add_claims(claims, &mut epoch.additions);
        Ok(())
    }

    fn after_round(&mut self, epoch: &mut Epoch) -> Result<()> {
        let mut revisions = epoch.outputs.take::<Revision>();
        revisions.sort_by(|a, b| a.node.cmp(&b.node));
        self.held += revisions.iter().map(|revision| revision.held).sum::<i64>();
        self.days.settle(&revisions, epoch)?;
        epoch.is_revising = self.days.backlog() > 0;
        rows::add(revisions, &mut epoch.rows);
        self.clock.observe(epoch)
    }

    fn review(&mut self, epoch: &mut Epoch) -> Result<()> {
        if epoch.options.until == Until::Stopped || self.clock.is_behind {
            self.follow_clock(&[], epoch)?;
        }
        Ok(())
    }

    fn status(&self, status: &mut Status) {
        status.days_to_revise += self.days.backlog();
    }

    fn held(&self) -> i64 {
        self.held
    }

    fn blobs(&self) -> Vec<Digest> {
        Vec::from_iter(self.model.blob)
    }
}
