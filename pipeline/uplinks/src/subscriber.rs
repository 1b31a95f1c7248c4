//! The source that reads the farm's MQTT broker, through one connection after another.
//!
//! A message is acknowledged once the delivery that has it is committed. After a crash the broker
//! sends the others again, and a reading or reject that is stored already stays one.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use soilflow_engine::sources::{Delivery, POLL, Place, Receipt, Reporter, SourceContext};
use soilflow_mqtt::{Connection, Error, Event, PacketId};
use soilflow_records::{Fault, counted};
use soilflow_settings::{BrokerAddress, Mqtt};

use crate::messages::{Messages, SOURCE, is_other_event};
use crate::outage::{Outage, STEADY};
use crate::session::{NAME, PREFIX, Session};

/// The subject of the broker's problems.
const SUBJECT: &str = "MQTT";
/// How often receipts are looked at while the broker waits for acknowledgements.
const LOOK: Duration = Duration::from_millis(10);
/// A broker sends a message again only on a new connection. One that was not kept waits this long.
const KEEP_AGAIN: Duration = Duration::from_secs(60);
const SUBSCRIBE_WITHIN: Duration = Duration::from_secs(30);
const MOST_IN_A_DELIVERY: usize = 1000;
/// MQTT does not say where a backlog ends. A run that is to end takes this much silence for that.
const DRAINED: Duration = Duration::from_secs(2);
/// And it leaves to the next run what keeps coming for longer than this.
const LONGEST_DRAIN: Duration = Duration::from_secs(300);

struct Subscriber<'a> {
    context: &'a SourceContext,
    session: Session,
    messages: Messages,
    outage: Outage,
    reporter: Reporter,
}

/// How far one connection has come.
#[derive(Default)]
struct Progress {
    connected_at: Option<Instant>,
    /// When a message last came or was acknowledged, or else when the subscription was answered.
    busy_at: Option<Instant>,
    /// `None` until the subscription is answered.
    refused: Option<Vec<String>>,
    /// When a message first had to be left with the broker, and why.
    unkept: Option<(Instant, Fault)>,
    /// In order of arrival.
    unacknowledged: VecDeque<(Receipt, Vec<PacketId>)>,
}

pub(crate) fn read(context: &SourceContext, mut stored: BTreeMap<String, Session>) -> Result<()> {
    let mut subscriber = Subscriber {
        context,
        session: Session::of(&context.farm, stored.remove(NAME)),
        messages: Messages::default(),
        outage: Outage::default(),
        reporter: Reporter::new("mqtt"),
    };
    loop {
        let settings = context.config().settings;
        match settings.mqtt.address() {
            Some(address) => subscriber.follow(&address, &settings.mqtt)?,
            None => subscriber.reporter.state(context, Vec::new())?,
        }
        if context.is_once() {
            return subscriber.tell_of_kept();
        }
        context.pause(POLL)?;
    }
}

impl Subscriber<'_> {
    /// Reads until `[mqtt]` changes, or with `--once` until the broker has no more or is given up.
    fn follow(&mut self, address: &BrokerAddress, settings: &Mqtt) -> Result<()> {
        let context = self.context;
        self.outage = Outage::default();
        // A session under an id that a crash forgets would queue uplinks for nobody.
        if self.session.heard_at.is_none() || self.session.earlier_id.is_some() {
            let receipt = self.send(&mut Delivery::default())?;
            while !receipt.is_committed() {
                context.pause(LOOK)?;
            }
        }
        while self.is_in_force(settings) {
            let mut progress = Progress::default();
            let Err(error) = self.connect(address, settings, &mut progress)? else { break };
            if let Some(cause) = self.outage.failed(&error, progress.connected_at.is_some()) {
                let problem = format!("no uplinks come from the broker {address}: {cause}");
                self.state(vec![Fault::new(SUBJECT, problem)])?;
                if context.is_once() {
                    break;
                }
            }
            let retry_at = Instant::now() + self.outage.wait();
            while Instant::now() < retry_at && self.is_in_force(settings) {
                context.pause(POLL)?;
            }
        }
        Ok(())
    }

    /// Reads one connection. The inner error is what ended it early.
    fn connect(
        &mut self,
        address: &BrokerAddress,
        settings: &Mqtt,
        progress: &mut Progress,
    ) -> Result<Result<(), Error>> {
        let (context, Session { own_id, filters, .. }) = (self.context, &self.session);
        let id = settings.client_id.as_ref().unwrap_or(own_id);
        let connection = match Connection::open(address, settings, id, filters, context.farm.root())
        {
            Ok(connection) => connection,
            Err(error) => return Ok(Err(error)),
        };
        let mut is_leaving = false;
        loop {
            if let Err(error) = self.receive(&connection, settings, progress)? {
                return Ok(if is_leaving { Ok(()) } else { Err(error) });
            }
            while let Some((_, ids)) =
                progress.unacknowledged.pop_front_if(|own| own.0.is_committed())
            {
                ids.into_iter().for_each(|id| connection.acknowledge(id));
                progress.busy_at = Some(Instant::now());
            }
            if progress.refused.is_none() && progress.is_idle_for(SUBSCRIBE_WITHIN) {
                return Ok(Err(Error::Refused("to answer the subscription")));
            }
            if progress.connected_at.is_some_and(|at| at.elapsed() >= STEADY) {
                self.outage = Outage::default();
            }
            let is_done = context.is_once() && !is_leaving && progress.is_drained();
            let is_sound = if context.is_once() { is_done } else { !self.outage.is_flapping() };
            if let Some(refused) = progress.refused.as_ref().filter(|_| is_sound) {
                let mut faults = refusals(address, settings, refused);
                faults.extend(progress.unkept.iter().map(|(_, fault)| fault.clone()));
                self.state(faults)?;
            }
            let is_due = progress.unkept.as_ref().is_some_and(|own| own.0.elapsed() >= KEEP_AGAIN);
            let is_stale = is_due && !context.is_once() || !self.is_in_force(settings);
            if is_done || is_stale && !is_leaving {
                if progress.connected_at.is_none() {
                    return Ok(Ok(()));
                }
                connection.disconnect();
                is_leaving = true;
            }
            context.pause(Duration::ZERO)?;
        }
    }

    /// Hands what has come to the driver. What came before the connection's error counts.
    fn receive(
        &mut self,
        connection: &Connection,
        settings: &Mqtt,
        progress: &mut Progress,
    ) -> Result<Result<(), Error>> {
        let (mut delivery, mut ids, mut events) = (Delivery::default(), Vec::new(), 0);
        let mut patience = if progress.unacknowledged.is_empty() { POLL } else { LOOK };
        let mut outcome = Ok(());
        while events < MOST_IN_A_DELIVERY && outcome.is_ok() {
            match connection.next(std::mem::take(&mut patience)) {
                Ok(None) => break,
                Ok(Some(event)) => {
                    events += 1;
                    ids.extend(self.take(event, settings, progress, &mut delivery));
                }
                Err(error) => outcome = Err(error),
            }
        }
        let now = self.context.options.now();
        let is_connected = progress.connected_at.is_some();
        if is_connected && (events > 0 || outcome.is_err() || self.session.is_due(now)) {
            self.session.heard_at = Some(now);
            progress.unacknowledged.push_back((self.send(&mut delivery)?, ids));
        }
        Ok(outcome)
    }

    /// Returns what to acknowledge once the delivery is committed.
    fn take(
        &mut self,
        event: Event,
        settings: &Mqtt,
        progress: &mut Progress,
        delivery: &mut Delivery,
    ) -> Option<PacketId> {
        progress.busy_at = Some(Instant::now());
        match event {
            Event::Connected { has_session } => {
                progress.connected_at = progress.busy_at;
                if let Some(gap) = self.session.gap(has_session, self.context.options.now()) {
                    delivery.reject(Place::part(SOURCE, "session".into()), gap);
                }
                self.session.earlier_id = None;
            }
            Event::Subscribed { refused } => {
                (progress.refused, self.session.filters) = (Some(refused), settings.filters());
                self.outage.subscribed();
            }
            Event::Message(message) => {
                if let Err(error) = self.messages.take(self.context, &message, delivery) {
                    let problem = format!(
                        "a rejected message cannot be kept, so it is not acknowledged: {error:#}"
                    );
                    progress.unkept.get_or_insert((Instant::now(), Fault::new(SUBJECT, problem)));
                    return None;
                }
                if !message.is_retained && !is_other_event(&message.topic) {
                    self.session.is_queued = Some(message.packet_id.is_some());
                }
                return message.packet_id;
            }
        }
        None
    }

    fn send(&self, delivery: &mut Delivery) -> Result<Receipt> {
        delivery.set_position(format!("{PREFIX}{NAME}"), &self.session)?;
        self.context.send_for_receipt(delivery)
    }

    fn is_in_force(&self, settings: &Mqtt) -> bool {
        self.context.config().settings.mqtt == *settings
    }

    fn state(&mut self, faults: Vec<Fault>) -> Result<()> {
        faults.iter().try_for_each(|fault| self.context.fail_if_once(fault))?;
        self.reporter.state(self.context, faults)
    }

    /// A run that is to end has read the inbox before they were in it.
    fn tell_of_kept(&self) -> Result<()> {
        let count = self.messages.newly_kept;
        self.context.notify((count > 0).then(|| {
            format!(
                "{} from MQTT gave no reading, and went to inbox/probes/mqtt. The next run says why",
                counted(count, "uplink")
            )
        }))
    }
}

impl Progress {
    fn is_idle_for(&self, span: Duration) -> bool {
        self.unacknowledged.is_empty() && self.busy_at.is_some_and(|at| at.elapsed() >= span)
    }

    fn is_drained(&self) -> bool {
        self.refused.is_some() && self.is_idle_for(DRAINED)
            || self.connected_at.is_some_and(|at| at.elapsed() >= LONGEST_DRAIN)
    }
}

/// The faults of the filters that a broker refuses. Each network server's own may refuse the
/// default filter for the other's.
fn refusals(address: &BrokerAddress, settings: &Mqtt, refused: &[String]) -> Vec<Fault> {
    let is_harmless = settings.topics.is_empty() && refused.len() < settings.filters().len();
    let fault = |filter| {
        let problem = format!(
            "the broker {address} refuses the subscription to {filter}. Give the user the right to \
             read it, or set topics under [mqtt] in farm.toml"
        );
        Fault::new(SUBJECT, problem)
    };
    refused.iter().filter(|_| !is_harmless).map(fault).collect()
}
