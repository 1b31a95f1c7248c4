//! Alert rules, once they have been read and checked.

use std::fmt;
use std::time::Duration;

use soilflow_records::{Crop, Limit, Real, Rule, Texture, record};

record! {
    /// When to raise an alert about a node.
    pub struct NodeRule {
        /// Unique on the farm.
        pub name: String,
        /// How much it matters.
        pub severity: Severity,
        /// Where it applies.
        pub scope: Scope,
        /// What it watches.
        pub trigger: Trigger,
    }

    /// What a rule on nodes watches.
    pub enum Trigger {
        /// A property at each depth, against a fixed limit.
        Level(Rule),
        /// The mean moisture of the root zone, against FAO-56's allowed depletion.
        RootZone(RootZone),
        /// A node that sends nothing for this long.
        Silent(Duration),
        /// A sensor whose moisture stays exactly the same for this long.
        Stuck(Duration),
    }

    /// What a root-zone rule sets itself. The rest comes from each field.
    pub struct RootZone {
        /// In place of the field's.
        pub crop: Option<Crop>,
        /// In place of the field's.
        pub texture: Option<Texture>,
        /// In place of the crop's.
        pub root_depth_cm: Option<Real>,
        /// The share of the available water that may be used up, in place of the crop's.
        pub depletion: Option<Real>,
        /// How long the limit must stay crossed, in measurement time.
        pub hold: Duration,
    }

    /// When to raise an alert about a field.
    pub struct FieldRule {
        /// Unique on the farm.
        pub name: String,
        /// What it watches.
        pub property: String,
        /// When it fires.
        pub threshold: Threshold,
        /// The lab result that ends an episode, if not the limit itself.
        pub clear_at: Option<Real>,
        /// How likely an estimate must be to be past the limit.
        pub probability: Real,
        /// How much it matters.
        #[serde(default)]
        pub severity: Severity,
        /// Where it applies.
        #[serde(default)]
        pub scope: Scope,
    }

    /// When to say that a field will need water.
    pub struct IrrigationRule {
        /// Unique on the farm.
        pub name: String,
        /// How much it matters.
        pub severity: Severity,
        /// The fields that it applies in.
        pub scope: Scope,
        /// How long before the water is due.
        pub within: Duration,
    }

    /// A limit, or the standard that sets one for each field.
    #[derive(Copy)]
    pub enum Threshold {
        /// The same everywhere.
        Fixed(Limit),
        /// The screening values for lead of China's GB 15618-2018.
        Gb15618Screening,
        /// Its intervention values.
        Gb15618Intervention,
    }

    /// How much an alert matters.
    #[derive(Copy, Default)]
    #[serde(rename_all = "lowercase")]
    pub enum Severity {
        /// Good to know.
        Info,
        /// Needs attention.
        #[default]
        Warning,
        /// Needs it now.
        Critical,
    }

    /// Where a rule applies: in any of these fields, and at any of these nodes. With neither, everywhere.
    #[derive(Default)]
    pub struct Scope {
        /// The fields, in lower case.
        pub fields: Vec<String>,
        /// The nodes, in lower case.
        pub nodes: Vec<String>,
        /// The depths of the sensors. With none, all.
        pub depths_cm: Vec<Real>,
    }
}

impl Scope {
    /// Whether it takes in a field, or a node that lies in one.
    pub fn covers(&self, field_id: Option<&str>, node_id: Option<&str>) -> bool {
        let has = |names: &[String], name: Option<&str>| {
            !names.is_empty() && name.is_some_and(|name| names.contains(&name.to_lowercase()))
        };
        let is_everywhere = self.fields.is_empty() && self.nodes.is_empty();
        is_everywhere || has(&self.fields, field_id) || has(&self.nodes, node_id)
    }

    /// Whether it takes in a sensor at a depth.
    pub fn covers_depth(&self, depth_cm: Option<Real>) -> bool {
        self.depths_cm.is_empty() || depth_cm.is_some_and(|depth| self.depths_cm.contains(&depth))
    }
}

impl Severity {
    /// The one that the tables write so. Any other name is a warning.
    pub fn named(name: &str) -> Severity {
        match name {
            "info" => Severity::Info,
            "critical" => Severity::Critical,
            _ => Severity::Warning,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Critical => "critical",
        })
    }
}
