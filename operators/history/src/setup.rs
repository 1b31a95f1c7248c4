//! What a node's records are read with: its stays, their fields and samples, and the settings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use soilflow_node_model::NodeModel;
use soilflow_records::{Curve, Digest, Installation, NodeId, Shared, Time, record};
use soilflow_settings::{NodeRule, Trigger};
use soilflow_watch::Soil;

use crate::LabValue;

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
    }

    /// An installation, placed on the farm.
    pub struct Stay {
        /// Changes when the array is moved or described anew.
        pub id: Digest,
        /// As `nodes.csv` has it.
        pub installation: Installation,
        pub(crate) field_id: Option<Arc<str>>,
    }

    /// All but its records that one node's rows depend on.
    pub struct Setup {
        /// Those in `nodes.csv`.
        pub(crate) listed: Arc<[Stay]>,
        /// For times that none of them covers.
        unlisted: Stay,
        /// The lab results beside the node, each with its stay.
        pub(crate) lab_values: Arc<[(Digest, LabValue)]>,
        /// With only the rules that may apply to the node.
        pub(crate) settings: NodeSettings,
        /// Those of its fields, if a rule needs them.
        pub(crate) soils: Soils,
    }
}

impl NodeSettings {
    /// The model's name in the tables.
    pub fn model_id(&self) -> String {
        format!("node-{}", self.model.digest().short())
    }
}

impl Stay {
    /// Of an installation in a field, or in none.
    pub fn new(installation: Installation, field_id: Option<Arc<str>>) -> Stay {
        let Installation { position, since, placement, antenna_spacing_m, depth_cm, .. } =
            &installation;
        let id = Digest::of(&(position, since, placement, antenna_spacing_m, depth_cm));
        Stay { id, installation, field_id }
    }

    pub(crate) fn at(stays: &[Stay], time: Time) -> Option<&Stay> {
        stays.iter().find(|stay| stay.installation.covers(time))
    }
}

impl Setup {
    /// Keeps only the rules and soils that bear on the node, so that others revise nothing.
    pub fn new(
        node: &NodeId,
        listed: Arc<[Stay]>,
        lab_values: Arc<[(Digest, LabValue)]>,
        settings: &NodeSettings,
        soils: &Soils,
    ) -> Setup {
        let fields = || listed.iter().filter_map(|stay| stay.field_id.as_ref());
        let applies = |rule: &&NodeRule| {
            fields()
                .map(|field| Some(&**field))
                .chain([None])
                .any(|field| rule.scope.covers(field, Some(node)))
        };
        let rules: Arc<[NodeRule]> = settings.rules.iter().filter(applies).cloned().collect();
        let needs_soil = rules.iter().any(|rule| matches!(rule.trigger, Trigger::RootZone(_)));
        let own = fields()
            .filter(|_| needs_soil)
            .filter_map(|field| Some((field.clone(), soils.get(field)?.clone())));
        Setup {
            soils: Arc::new(own.collect()),
            unlisted: Stay::new(Installation::unlisted(node.clone()), None),
            settings: NodeSettings { rules, ..settings.clone() },
            listed,
            lab_values,
        }
    }

    pub(crate) fn stay_at(&self, time: Time) -> &Stay {
        Stay::at(&self.listed, time).unwrap_or(&self.unlisted)
    }

    /// Whether all the node's listed stays are over.
    pub(crate) fn is_retired(&self, time: Time) -> bool {
        let is_over = |stay: &Stay| stay.installation.until.is_some_and(|until| until <= time);
        !self.listed.is_empty() && self.listed.iter().all(is_over)
    }

    pub(crate) fn digest(&self) -> Digest {
        let NodeSettings { model, rules, pair_within, curve } = &self.settings;
        Digest::of(&(
            &self.listed,
            &self.lab_values,
            model.digest(),
            rules,
            pair_within,
            curve,
            &self.soils,
        ))
    }
}
