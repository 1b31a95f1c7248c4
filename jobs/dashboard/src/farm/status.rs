//! Fields, nodes and stray samples, each with the status and the reasons that the tables give it.

use std::cmp::Reverse;

use soilflow_records::{Field, Real, real};
use soilflow_status::Need;
pub use soilflow_status::Status;
use soilflow_tables::Latest;

pub use super::reasons::Finding;
use super::{Farm, Node, is_moisture, is_water};
use crate::numbers::hectares;
use crate::{link_to, words};

/// A field, a node, or a sample that lies in no field.
pub struct Place<'a> {
    pub name: &'a str,
    /// `field`, `node` or `sample`.
    pub noun: &'static str,
    pub link: String,
    pub about: String,
    pub status: Status,
    /// The most urgent first.
    pub findings: Vec<Finding<'a>>,
    pub nodes: Vec<&'a Node>,
}

/// One of a node's newest values.
pub type NodeValue<'a> = (&'a Node, &'a Latest);

impl<'a> Place<'a> {
    /// Whether a field's value that comes from its nodes is too old for all of them.
    pub fn is_stale(&self, row: &Latest, farm: &Farm) -> bool {
        self.nodes.iter().all(|node| node.is_stale(row.time, farm.now))
    }

    /// The sensors by which its nodes are judged.
    pub fn sensors(&self) -> Vec<NodeValue<'a>> {
        let own = |&node: &&'a Node| node.rows.main_sensors().map(move |row| (node, row));
        self.nodes.iter().flat_map(own).collect()
    }

    /// Its nodes' root zones.
    pub fn root_zones(&self) -> Vec<NodeValue<'a>> {
        let own = |&node: &&'a Node| node.rows.root_zones().map(move |row| (node, row));
        self.nodes.iter().flat_map(own).collect()
    }
}

impl Farm {
    /// The value that is furthest past a limit, or else the driest, whether or not a rule watches
    /// it. A fresh one goes before a stale one, and one of moisture before any other.
    pub fn worst<'a>(&self, values: &[NodeValue<'a>]) -> Option<NodeValue<'a>> {
        values.iter().copied().min_by_key(|(node, row)| {
            let margin = node.rows.nearest_limit(row).map(|(_, margin)| margin);
            let excess = margin.filter(|margin| margin.0 < 0.0);
            let safety: Option<Real> = match &*row.property {
                "tension" => row.value.map(|tension| -tension),
                "moisture" => row.value,
                _ => margin,
            };
            let kind = (!is_moisture(&row.property), !is_water(&row.property));
            let safety = excess.or(safety).unwrap_or(real(f64::INFINITY));
            (node.is_stale(row.time, self.now), excess.is_none(), kind, safety)
        })
    }

    /// Every field, and whatever lies in none; the most urgent first, and then the soonest to need water.
    pub fn places(&self) -> Vec<Place<'_>> {
        let is_loose = |node: &&Node| {
            let mut alerts = node.rows.alerts.iter();
            !node.is_removed() && !self.has_field(node.field_id.as_deref())
                || alerts.any(|alert| !self.has_field(alert.field_id.as_deref()))
        };
        let nodes = self.nodes.values().filter(is_loose).map(|node| self.node(node));
        let samples = (self.reasons.values().flatten())
            .filter(|reason| {
                reason.node_id.is_none() && !self.has_field(reason.field_id.as_deref())
            })
            .filter_map(|reason| {
                let finding = self.finding(reason)?;
                Some(Place {
                    name: &finding.alert?.subject,
                    noun: "sample",
                    link: link_to(None, None),
                    about: "In no field".into(),
                    status: finding.status,
                    findings: vec![finding],
                    nodes: Vec::new(),
                })
            });
        let mut places: Vec<_> =
            self.fields.iter().map(|field| self.field(field)).chain(nodes).chain(samples).collect();
        places.sort_by_cached_key(|place| {
            let advice = self.advice(place.name).filter(|_| place.noun == "field");
            (
                Reverse(place.status),
                advice.map_or(Need::FactMissing, |advice| advice.need),
                place.name,
            )
        });
        places
    }

    fn has_field(&self, field_id: Option<&str>) -> bool {
        field_id.is_some_and(|id| self.statuses.contains_key(id))
    }

    pub fn field<'a>(&'a self, field: &'a Field) -> Place<'a> {
        let nodes = self.nodes_in(&field.field_id);
        Place {
            name: &field.field_id,
            noun: "field",
            link: link_to(None, Some(&field.field_id)),
            about: words::dotted([
                field.crop.as_deref().map(words::capital),
                Some(hectares(field.area_ha())),
                (!nodes.is_empty())
                    .then(|| words::counted(nodes.len(), "node").replace(' ', "\u{a0}")),
            ]),
            status: self.status_of(&field.field_id),
            findings: self.findings_in(&field.field_id),
            nodes,
        }
    }

    /// Without what it has left behind in other fields.
    pub fn node<'a>(&'a self, node: &'a Node) -> Place<'a> {
        let own = node.reasons.iter().filter(|reason| node.is_about_here(reason));
        Place {
            name: &node.id,
            noun: "node",
            link: link_to(Some(&node.id), None),
            about: format!("Node in {}", node.field_id.as_deref().unwrap_or("no field")),
            status: node.standing.status,
            findings: own.filter_map(|reason| self.finding(reason)).collect(),
            nodes: vec![node],
        }
    }
}
