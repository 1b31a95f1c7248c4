//! A made-up notice, to try a destination with.

use soilflow_records::{Digest, Limit, Time, real};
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
    let (rule, limit) = ("test, not a real alert", Limit::Below(real(0.18)));
    Alert {
        started_at: Some(now),
        fired_at: Some(now),
        field_id: Some("example".into()),
        ..Alert::new(rule, "info", "example".into(), "moisture", real(0.15), limit, "made up")
    }
}
