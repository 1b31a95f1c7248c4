//! What a notice is about.

use std::fmt;

use serde::{Deserialize, Serialize};
use soilflow_records::{Digest, Real, Time};
use soilflow_settings::Severity;
use soilflow_tables::{Alert, Latest, Problem};

/// One event in the life of an alert or a problem, as people are told of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    /// The same at every try and every destination.
    pub id: String,
    /// What happened.
    pub status: Status,
    /// When soilflow found that it had.
    pub time: Time,
    /// The farm's name.
    pub farm: String,
    /// What it happened to.
    #[serde(flatten)]
    pub about: About,
    /// What an alert's sensor reads now.
    pub latest: Option<Latest>,
    /// The page of the node, the field or the farm.
    pub link: String,
}

/// What people are told of.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum About {
    /// An episode of a rule.
    Alert(Box<Alert>),
    /// A problem that has lasted.
    Problem(Problem),
}

/// What a notice tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The alert has fired, or the problem has lasted.
    Firing,
    /// It is still firing.
    Repeat,
    /// It is over.
    Resolved,
    /// Corrected data or rules no longer support it.
    Withdrawn,
}

impl Status {
    /// Whether the alert is open.
    pub fn is_firing(self) -> bool {
        matches!(self, Status::Firing | Status::Repeat)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The depth of a node's sensor. That of a field's samples can change while an alert is open.
pub(crate) fn sensor_depth(alert: &Alert) -> Option<Real> {
    alert.depth_cm.filter(|_| alert.node_id.is_some())
}

/// Names what an alert watches, which outlasts a revision of its episode.
pub fn watched(alert: &Alert) -> String {
    Digest::of(&(&alert.rule, &alert.subject, &alert.node_id, sensor_depth(alert))).to_string()
}

impl About {
    /// The alert's rule, or `problem`.
    pub fn rule(&self) -> &str {
        match self {
            About::Alert(alert) => &alert.rule,
            About::Problem(_) => "problem",
        }
    }

    /// The node, field or sample of an alert, or what is at fault.
    pub fn subject(&self) -> &str {
        match self {
            About::Alert(alert) => &alert.subject,
            About::Problem(problem) => &problem.subject,
        }
    }

    /// Names the episode or the problem.
    pub fn id(&self) -> String {
        match self {
            About::Alert(alert) => alert.alert_id.clone(),
            About::Problem(problem) => Digest::of(problem).short(),
        }
    }

    /// Notices that share this name must arrive in order.
    pub fn watched(&self) -> String {
        match self {
            About::Alert(alert) => watched(alert),
            About::Problem(problem) => Digest::of(&problem.subject).to_string(),
        }
    }

    /// How much it matters. A problem is a warning.
    pub fn severity(&self) -> Severity {
        match self {
            About::Alert(alert) => Severity::named(&alert.severity),
            About::Problem(_) => Severity::Warning,
        }
    }
}

impl Notice {
    /// The value that people should act on, with its interval: the newest, if the sensor has one.
    pub(crate) fn reading(&self, alert: &Alert) -> (Real, Option<(Real, Real)>) {
        let newest = self.latest.as_ref().and_then(|row| Some((row.value?, row.low.zip(row.high))));
        newest.unwrap_or((alert.value, alert.low.zip(alert.high)))
    }
}
