//! What a node's records are read with: its installations, their fields and samples, and the settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;
use soilflow_node_model::NodeModel;
use soilflow_records::{Curve, Digest, Installation, NodeId, Shared, Time, record};
use soilflow_settings::{NodeRule, Settings, Trigger};
use soilflow_watch::Soil;

use crate::LabValue;

/// A node that is put in again within this long was moved. `nodes.csv` may give only the dates.
const MOVED_WITHIN: Duration = Duration::from_hours(48);

/// By field.
pub type Soils = Arc<BTreeMap<Arc<str>, Soil>>;

record! {
    /// What holds for every node.
    pub struct NodeSettings {
        /// The node model.
        pub model: Shared<NodeModel>,
        /// The alert rules.
        pub rules: Arc<[NodeRule]>,
        /// How far apart a chirp and a VNIR row may be and still make one reading.
        pub pair_within: Duration,
        /// The curve of nodes that name none.
        pub curve: Option<Curve>,
        /// The name of the farm's time zone.
        pub time_zone: Arc<str>,
    }

    /// An installation, placed on the farm.
    pub struct PlacedInstallation {
        /// Changes when the array is moved or described anew.
        pub id: Digest,
        /// As `nodes.csv` has it.
        pub installation: Installation,
        /// The field that it lies in.
        pub field_id: Option<Arc<str>>,
    }

    /// All but its records that one node's rows depend on.
    pub struct Setup {
        /// Those in `nodes.csv`.
        pub(crate) listed: Arc<[PlacedInstallation]>,
        /// For times that none of them covers.
        unlisted: PlacedInstallation,
        /// The lab results beside the node, each with its installation.
        pub(crate) lab_values: Arc<[(Digest, LabValue)]>,
        /// With only the rules that may apply to the node.
        pub(crate) settings: NodeSettings,
        /// Those of its fields, if a rule needs them.
        pub(crate) soils: Soils,
    }
}

impl NodeSettings {
    /// A model, with what a farm's settings say of nodes.
    pub fn new(model: Shared<NodeModel>, settings: &Settings) -> NodeSettings {
        NodeSettings {
            model,
            rules: settings.alerts.nodes.as_slice().into(),
            pair_within: settings.nodes.pair_within,
            curve: settings.nodes.curve,
            time_zone: settings.time_zone.unwrap_or(Tz::UTC).name().into(),
        }
    }

    /// The model's name in the tables.
    pub fn model_id(&self) -> String {
        format!("node-{}", self.model.digest().short())
    }
}

impl PlacedInstallation {
    /// Of an installation in a field, or in none.
    pub fn new(installation: Installation, field_id: Option<Arc<str>>) -> PlacedInstallation {
        let Installation { position, since, placement, antenna_spacing_m, depth_cm, .. } =
            &installation;
        let id = Digest::of(&(position, since, placement, antenna_spacing_m, depth_cm));
        PlacedInstallation { id, installation, field_id }
    }

    pub(crate) fn at(listed: &[PlacedInstallation], time: Time) -> Option<&PlacedInstallation> {
        listed.iter().find(|placed| placed.installation.covers(time))
    }
}

pub(crate) fn has_root_zone(rules: &[NodeRule]) -> bool {
    rules.iter().any(|rule| matches!(rule.trigger, Trigger::RootZone(_)))
}

impl Setup {
    /// Keeps only the rules and soils that bear on the node, so that others revise nothing.
    pub fn new(
        node: &NodeId,
        listed: Arc<[PlacedInstallation]>,
        lab_values: Arc<[(Digest, LabValue)]>,
        settings: &NodeSettings,
        soils: &Soils,
    ) -> Setup {
        let fields = || listed.iter().filter_map(|placed| placed.field_id.as_ref());
        let applies = |rule: &&NodeRule| {
            fields()
                .map(|field| Some(&**field))
                .chain([None])
                .any(|field| rule.scope.covers(field, Some(node)))
        };
        let rules: Arc<[NodeRule]> = settings.rules.iter().filter(applies).cloned().collect();
        let needs_soil = has_root_zone(&rules);
        let own = fields()
            .filter(|_| needs_soil)
            .filter_map(|field| Some((field.clone(), soils.get(field)?.clone())));
        Setup {
            soils: Arc::new(own.collect()),
            unlisted: PlacedInstallation::new(Installation::unlisted(node.clone()), None),
            settings: NodeSettings { rules, ..settings.clone() },
            listed,
            lab_values,
        }
    }

    pub(crate) fn installation_at(&self, time: Time) -> &PlacedInstallation {
        PlacedInstallation::at(&self.listed, time).unwrap_or(&self.unlisted)
    }

    /// When the node was taken out, if at some time it has been and is not in again.
    pub(crate) fn out_since(&self, time: Time) -> Option<Time> {
        let begun = self.listed.iter().filter(|placed| placed.installation.since <= Some(time));
        let last = begun.max_by_key(|placed| placed.installation.since)?;
        last.installation.until.filter(|until| *until <= time)
    }

    /// When the node is taken away, and not just moved, at or after an installation's `until`.
    pub(crate) fn removed_at(&self, until: Time) -> Option<Time> {
        let stays = self.listed.iter().map(|placed| &placed.installation);
        let follows = |since: Time| (until..=until + MOVED_WITHIN).contains(&since);
        match stays.filter(|next| next.since.is_some_and(follows)).min_by_key(|next| next.since) {
            Some(next) => self.removed_at(next.until?),
            None => Some(until),
        }
    }

    pub(crate) fn time_zone(&self) -> Tz {
        self.settings.time_zone.parse().unwrap_or(Tz::UTC)
    }

    pub(crate) fn digest(&self) -> Digest {
        let NodeSettings { model, rules, pair_within, curve, time_zone } = &self.settings;
        Digest::of(&(
            &self.listed,
            &self.lab_values,
            model.digest(),
            rules,
            pair_within,
            curve,
            time_zone,
            &self.soils,
        ))
    }
}
