//! One connection to an MQTT 3.1.1 broker, in a session that outlasts it.
//!
//! A packet id means something only on the connection that it came by. So a [`Connection`] never
//! reconnects: its owner opens another, and the broker sends again what was not acknowledged.
//!
//! The socket has a thread of its own, which goes on pinging the broker while the owner is busy.

mod error;
mod tls;

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use rumqttc::{
    Client, MqttOptions, Outgoing, Packet, Publish, QoS, SubscribeFilter, SubscribeReasonCode,
    Transport,
};
use soilflow_settings::{BrokerAddress, Mqtt};

pub use error::Error;

/// The longest packet that MQTT allows. Refusing one would end the connection, and the broker would
/// start the next with the same packet.
const LONGEST_PACKET: usize = 256 << 20;
/// A broker that falls silent is given up after one or two of these.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const CONNECT_WITHIN_S: u64 = 15;
/// How many messages may wait for the owner before the broker does.
const MOST_WAITING: usize = 4096;
/// There is room for an acknowledgement of every packet id, so that none has to wait.
const MOST_REQUESTS: usize = 1 << 17;

/// What a connection tells its owner.
pub enum Event {
    /// The broker took the login. This comes first.
    Connected {
        /// Whether it still had the session, with its subscriptions and queued messages.
        has_session: bool,
    },
    /// The broker has answered the subscription.
    Subscribed {
        /// The filters that it refused.
        refused: Vec<String>,
    },
    /// A message, which may come before the answer to the subscription.
    Message(Message),
}

/// A message that was published.
pub struct Message {
    /// Its topic.
    pub topic: String,
    /// Its bytes.
    pub payload: Vec<u8>,
    /// `None` at QoS 0, at which the broker has forgotten it already.
    pub packet_id: Option<PacketId>,
    /// Whether it is an old one, which the broker gives to every new subscription.
    pub is_retained: bool,
}

/// What a message is acknowledged by.
pub struct PacketId(u16);

/// Dropping it disconnects.
pub struct Connection {
    client: Client,
    events: Receiver<Result<Event, Error>>,
}

impl Connection {
    /// Starts to connect, and to subscribe at QoS 1. `earlier_filters` are those that the session
    /// may have from other settings. Certificates are found from `folder`.
    pub fn open(
        address: &BrokerAddress,
        settings: &Mqtt,
        client_id: &str,
        earlier_filters: &[String],
        folder: &Path,
    ) -> Result<Connection, Error> {
        let mut options = MqttOptions::new(client_id, &address.host, address.port);
        options.set_clean_session(false).set_manual_acks(true).set_keep_alive(KEEP_ALIVE);
        options.set_max_packet_size(LONGEST_PACKET, LONGEST_PACKET);
        if let Some(username) = &settings.username {
            let password = settings.password.as_ref().map(|secret| secret.reveal()).transpose();
            options.set_credentials(username, password.map_err(Error::Local)?.unwrap_or_default());
        }
        if address.is_tls {
            let config = tls::config(settings, folder).map_err(Error::Local)?;
            options.set_transport(Transport::tls_with_config(config.into()));
        }
        let (client, mut network) = Client::new(options, MOST_REQUESTS);
        network.eventloop.network_options.set_connection_timeout(CONNECT_WITHIN_S);
        network.eventloop.network_options.set_tcp_nodelay(true);

        let (filters, local) = (settings.filters(), |error| Error::Local(format!("{error}")));
        let wanted = filters.iter().map(|own| SubscribeFilter::new(own.clone(), QoS::AtLeastOnce));
        client.try_subscribe_many(wanted).map_err(local)?;
        for filter in earlier_filters.iter().filter(|own| !filters.contains(own)) {
            client.try_unsubscribe(filter).map_err(local)?;
        }
        let (sender, events) = sync_channel(MOST_WAITING);
        let thread = std::thread::Builder::new().name("MQTT socket".into());
        let started = thread.spawn(move || relay(network, &filters, &sender));
        started.map_err(|error| Error::Local(error.to_string()))?;
        Ok(Connection { client, events })
    }

    /// The next event, if one comes in time. An error is the last.
    pub fn next(&self, patience: Duration) -> Result<Option<Event>, Error> {
        match self.events.recv_timeout(patience) {
            Ok(event) => event.map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Error::Closed),
        }
    }

    /// Lets the broker forget a message. MQTT wants that done in the order of their arrival.
    pub fn acknowledge(&self, PacketId(pkid): PacketId) {
        let publish = Publish { pkid, ..Publish::new("", QoS::AtLeastOnce, []) };
        // This fails only once the connection has, which `next` tells.
        let _ = self.client.try_ack(&publish);
    }

    /// Says goodbye after the acknowledgements so far. Events come until [`Error::Closed`].
    pub fn disconnect(&self) {
        let _ = self.client.try_disconnect();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.disconnect();
    }
}

/// Drives the socket until the connection ends, or nobody listens.
fn relay(
    mut network: rumqttc::Connection,
    filters: &[String],
    events: &SyncSender<Result<Event, Error>>,
) {
    let pass_on = |own| event(own, filters).is_none_or(|own| events.send(Ok(own)).is_ok());
    let error = loop {
        match network.recv() {
            Ok(Ok(rumqttc::Event::Outgoing(Outgoing::Disconnect))) | Err(_) => return,
            Ok(Err(error)) => break error,
            Ok(Ok(own)) => {
                if !pass_on(own) {
                    return;
                }
            }
        }
    };
    // These were read just before the failure. At QoS 0 they will not come again.
    if network.eventloop.state.events.drain(..).all(pass_on) {
        let _ = events.send(Err(error.into()));
    }
}

fn event(event: rumqttc::Event, filters: &[String]) -> Option<Event> {
    let rumqttc::Event::Incoming(packet) = event else { return None };
    Some(match packet {
        Packet::ConnAck(answer) => Event::Connected { has_session: answer.session_present },
        Packet::SubAck(answer) => {
            let answers = filters.iter().zip(answer.return_codes);
            let refused = answers.filter(|(_, code)| *code == SubscribeReasonCode::Failure);
            Event::Subscribed { refused: refused.map(|(filter, _)| filter.clone()).collect() }
        }
        Packet::Publish(Publish { topic, payload, qos, pkid, retain, .. }) => {
            Event::Message(Message {
                topic,
                payload: payload.into(),
                packet_id: (qos != QoS::AtMostOnce).then_some(PacketId(pkid)),
                is_retained: retain,
            })
        }
        _ => return None,
    })
}
