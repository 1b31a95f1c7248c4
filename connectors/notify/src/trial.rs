//! A made-up notice, to try a destination with.

use soilflow_records::{Digest, Time, real};
use soilflow_tables::Alert;

use crate::{About, Failure, Messenger, Notice, Route, Status};

/// Sends a test notice to each recipient of a route, and gives each one's name and outcome.
pub fn test(route: &Route, farm: &str, link: &str) -> Vec<(String, Result<(), Failure>)> {
    let now = Time::now();
    let notice = Notice {
        id: Digest::of(&now).to_string(),
        status: Status::Firing,
        time: now,
        farm: farm.into(),
        about: About::Alert(example(now).named().into()),
        latest: None,
        link: link.into(),
    };
    let mut messenger = Messenger::new(route.clone());
    let deliver = |recipient: Option<String>| {
        let mut name = route.name().to_string();
        name.extend(recipient.iter().map(|recipient| format!(" ({recipient})")));
        (name, messenger.deliver(recipient.as_deref(), std::slice::from_ref(&notice)))
    };
    route.recipients().into_iter().map(deliver).collect()
}

fn example(now: Time) -> Alert {
    Alert {
        rule: "test, not a real alert".into(),
        subject: "example".into(),
        started_at: Some(now),
        resolved_at: None,
        fired_at: Some(now),
        node_id: None,
        depth_cm: None,
        field_id: Some("example".into()),
        property: "moisture".into(),
        value: real(0.15),
        direction: "below".into(),
        threshold: real(0.18),
        basis: "made up".into(),
        sample_id: None,
        probability: None,
        area_ha: None,
        low: None,
        high: None,
        severity: "info".into(),
        alert_id: String::new(),
        method: None,
        depth_from_cm: None,
        samples: None,
        area_low_ha: None,
        area_high_ha: None,
        advice: None,
        resolution: None,
        cleared_at: None,
    }
}
