//! Messages that their sender keeps only until they are acknowledged, as an MQTT broker does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use soilflow_formats::Context;
use soilflow_records::{Digest, Kind};

use super::context::SourceContext;
use super::decode::Input;
use super::delivery::{Delivery, Place};
use super::run::Origin;
use crate::journal::Columns;

/// Tells a source when a delivery is durable.
#[derive(Clone, Default)]
pub struct Receipt(Arc<AtomicBool>);

impl Receipt {
    /// Whether the delivery, and all that the source sent before it, is in every table.
    pub fn is_committed(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    pub(crate) fn confirm(&self) {
        self.0.store(true, Ordering::Release);
    }
}

/// What came of a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decoded {
    /// Its records, if it has any, are in the delivery.
    Taken,
    /// So are rejects of all or part of it.
    Rejected,
    /// It is an uplink that gave only rejects, which a mapping may yet mend. Nothing was added.
    Unreadable,
}

impl SourceContext {
    /// As [`SourceContext::send`], for a delivery that has a position.
    pub fn send_for_receipt(&self, delivery: &mut Delivery) -> Result<Receipt> {
        let receipt = delivery.receipt.insert(Receipt::default()).clone();
        self.send(delivery).map(|()| receipt)
    }

    /// Decodes a message about probes, by the mapping of the inbox's file `file`, or of the topic
    /// that is named as the place's source. The same bytes again are a redelivery.
    pub fn decode_pushed(
        &self,
        json: &[u8],
        file: &str,
        place: &Place,
        delivery: &mut Delivery,
    ) -> Result<Decoded> {
        let (feed, settings) = (self.feeds.first(Kind::Probes)?, self.config().settings);
        let (format, topic) = (feed.format(), &*place.input.source);
        let mapping = settings.mapping(Kind::Probes, Some(file), Some(topic));
        let digest = Digest::of_bytes(json);
        let source = format!("{topic}/{digest}").into();
        let input = Input {
            origin: &Origin { source, delivery: digest },
            place: &|| place.clone(),
            context: Context {
                from_topic: true,
                time_zone: settings.time_zone,
                ..format.context(topic, mapping, self.options.now())
            },
        };
        let (claims, rejects) = (delivery.claim_count(), delivery.rejects.len());
        let (decoded, account) = input.accounted(|own| feed.decode(own, &[json], delivery));
        input.settle(decoded, delivery)?;
        if delivery.claim_count() == claims {
            match (soilflow_formats::is_uplink(json), delivery.rejects.len() > rejects) {
                (true, true) => {
                    delivery.rejects.truncate(rejects);
                    return Ok(Decoded::Unreadable);
                }
                (false, false) => {
                    delivery.reject(place.clone(), "every value in the message is missing".into());
                }
                _ => {}
            }
        } else {
            let columns = Columns::new(Kind::Probes, Some(file), Digest::of(&mapping));
            delivery.account(place.input.clone(), columns, account);
        }
        Ok(if delivery.rejects.len() > rejects { Decoded::Rejected } else { Decoded::Taken })
    }
}
