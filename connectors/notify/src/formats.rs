//! Notices in the forms that receivers expect.

use serde_json::{Map, Value, json};
use soilflow_records::{Digest, Time, unit_of};

use crate::notice::sensor_depth;
use crate::{About, Notice};

/// Go's zero time, which Alertmanager sends as the end of an alert that has none.
const NO_END: &str = "0001-01-01T00:00:00Z";
/// A chat message about more notices than this gives only their places.
const MOST_DESCRIBED_IN_CHAT: usize = 20;

const LABELS: [&str; 6] = ["farm", "severity", "subject", "field_id", "node_id", "property"];
const ANNOTATIONS: [&str; 10] = [
    "summary",
    "description",
    "notice_id",
    "alert_id",
    "value",
    "low",
    "high",
    "unit",
    "direction",
    "threshold",
];

impl Notice {
    /// A message of the topic: flat, with the columns of `alerts` as it names them.
    pub(crate) fn as_record(&self) -> Value {
        let text = |time: Option<Time>| time.map(|time| time.to_string());
        let mut record = match &self.about {
            About::Problem(problem) => json!({"started_at": problem.since.to_string()}),
            About::Alert(alert) => {
                let (value, interval) = self.reading(alert);
                json!({
                    "field_id": alert.field_id, "node_id": alert.node_id, "depth_cm": alert.depth_cm,
                    "property": alert.property, "value": value, "unit": unit_of(&alert.property),
                    "basis": alert.basis,
                    "low": interval.map(|(low, _)| low), "high": interval.map(|(_, high)| high),
                    "direction": alert.direction, "threshold": alert.threshold,
                    "started_at": text(alert.started_at), "resolved_at": text(alert.resolved_at),
                })
            }
        };
        for (name, value) in [
            ("notice_id", self.id.clone()),
            ("status", self.status.to_string()),
            ("time", self.time.to_string()),
            ("farm", self.farm.clone()),
            ("alert_id", self.about.id()),
            ("rule", self.about.rule().into()),
            ("severity", self.about.severity().to_string()),
            ("subject", self.about.subject().into()),
            ("summary", self.title()),
            ("description", self.description()),
            ("url", self.link.clone()),
        ] {
            record[name] = value.into();
        }
        record
    }

    /// The same for all notices about one rule at one place, or about one problem.
    fn fingerprint(&self) -> String {
        match &self.about {
            About::Alert(alert) => {
                Digest::of(&(&self.farm, &alert.rule, &alert.subject, sensor_depth(alert)))
            }
            About::Problem(problem) => Digest::of(&(&self.farm, problem)),
        }
        .to_string()
    }

    /// One of the `alerts` of a webhook's body. Labels and annotations are all text.
    fn as_alertmanager(&self) -> Value {
        let record = self.as_record();
        let texts = |names: &[&str]| -> Map<_, _> {
            let given = names.iter().filter(|name| !record[**name].is_null());
            let text =
                |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
            given.map(|name| (name.to_string(), text(&record[*name]).into())).collect()
        };
        let mut labels = texts(&LABELS);
        labels.insert("alertname".into(), self.about.rule().into());
        if labels.contains_key("node_id") {
            labels.extend(texts(&["depth_cm"]));
        }
        let time = |name: &str| record[name].as_str().map_or(self.time.to_string(), String::from);
        let (status, ends_at) = match self.status.is_firing() {
            true => ("firing", NO_END.into()),
            false => ("resolved", time("resolved_at")),
        };
        json!({
            "status": status, "labels": labels, "annotations": texts(&ANNOTATIONS),
            "startsAt": time("started_at"), "endsAt": ends_at,
            "generatorURL": self.link, "fingerprint": self.fingerprint()[..16],
        })
    }
}

/// One notice, or several of one rule and status that go out together. There is at least one.
pub(crate) struct Message<'a>(pub &'a [Notice]);

impl Message<'_> {
    /// The notice's id, or one that these notices always have together.
    pub fn id(&self) -> String {
        match self.0 {
            [one] => one.id.clone(),
            all => Digest::of(&Vec::from_iter(all.iter().map(|notice| &notice.id))).to_string(),
        }
    }

    pub fn title(&self) -> String {
        match self.0 {
            [one] => one.title(),
            all => {
                let (first, others) = (&all[0], all.len() - 1);
                format!("{}, and {others} more", first.title())
            }
        }
    }

    fn description(&self, is_brief: bool) -> String {
        let line = |notice: &Notice| match is_brief {
            true => notice.place(),
            false => format!("{}: {}", notice.place(), notice.description()),
        };
        match self.0 {
            [one] => one.description(),
            all => Vec::from_iter(all.iter().map(line)).join("\n"),
        }
    }

    /// The body of Alertmanager's `webhook_config`, version 4.
    pub fn as_alertmanager(&self, receiver: &str) -> Value {
        let (first, alerts) =
            (&self.0[0], Vec::from_iter(self.0.iter().map(Notice::as_alertmanager)));
        let common = |part: &str| {
            let mut shared = alerts[0][part].as_object().cloned().unwrap_or_default();
            shared.retain(|name, value| alerts.iter().all(|alert| alert[part][name] == *value));
            shared
        };
        let mut annotations = common("annotations");
        annotations.insert("summary".into(), self.title().into());
        annotations.insert("description".into(), self.description(false).into());
        annotations.insert("notice_id".into(), self.id().into());
        let rule = first.about.rule();
        let (key, labels) = match self.0 {
            [one] => {
                (one.fingerprint(), json!({"alertname": rule, "subject": one.about.subject()}))
            }
            _ => (Digest::of(&(&first.farm, rule)).to_string(), json!({"alertname": rule})),
        };
        json!({
            "version": "4", "groupKey": key, "truncatedAlerts": 0, "status": alerts[0]["status"],
            "receiver": receiver, "groupLabels": labels, "commonLabels": common("labels"),
            "commonAnnotations": annotations, "externalURL": first.link, "alerts": alerts,
        })
    }

    /// The body of a Slack incoming webhook. No name can become a link, a mention or markup.
    pub fn as_slack(&self) -> Value {
        let text = self.text(self.0.len() > MOST_DESCRIBED_IN_CHAT);
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        json!({"text": escaped, "mrkdwn": false, "unfurl_links": false})
    }

    /// As the body of a mail.
    pub fn as_mail(&self) -> String {
        self.text(false)
    }

    fn text(&self, is_brief: bool) -> String {
        let Notice { link, farm, .. } = &self.0[0];
        let (title, description) = (self.title(), self.description(is_brief));
        format!("{title}\n{description}\n{link}\n{farm}, notice {}", self.id())
    }
}
