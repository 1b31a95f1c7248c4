//! What soilflow is made of: each feature, and the graph that joins them.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use soilflow_engine::{Farm, Graph, Registry};
use {
    soilflow_nodes as nodes, soilflow_notices as notices, soilflow_photos as photos,
    soilflow_places as places, soilflow_rates as rates, soilflow_soil as soil,
    soilflow_status as status, soilflow_uplinks as uplinks, soilflow_water as water,
    soilflow_zoning as zones,
};

static FEATURES: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new(derive);
    places::register(&mut registry);
    nodes::register(&mut registry);
    uplinks::register(&mut registry);
    soil::register(&mut registry);
    zones::register(&mut registry);
    rates::register(&mut registry);
    photos::register(&mut registry);
    water::register(&mut registry);
    status::register(&mut registry);
    notices::register(&mut registry);
    registry
});

/// The farm in an existing folder.
pub fn farm(folder: &Path) -> Result<Farm> {
    Farm::at(folder, &FEATURES)
}

/// The whole graph. Each step writes its own tables, and returns what others build on.
fn derive(graph: &Graph) {
    let places = places::derive(graph);
    let fields = &places.fields;

    let scenes = soil::scenes(graph);
    let samples = soil::samples(graph, fields);
    let zones = zones::divide(graph, scenes.standing.clone(), samples.located.clone());
    let soil = soil::derive(graph, fields, &samples, &scenes, zones.sampled.clone());
    let (current, maps, mapped) = (soil.current.clone(), soil.maps.clone(), soil.mapped.clone());
    let by_zone =
        zones::describe(graph, &zones, &places, current, maps, mapped, soil.values.clone());
    rates::derive(graph, fields, by_zone, soil.maps.clone(), soil.mapped.clone());

    let photos = photos::derive(graph, fields, samples.located.clone(), zones.layers.clone());
    let nodes = nodes::derive(graph, &places, samples.located, soil.lab.clone(), zones.rows);
    water::derive(graph, &places, &nodes);
    places::unlisted_nodes(graph, &places, nodes.reporting);
    soil::latest(graph, &soil, nodes.latest, photos);
    status::derive(graph);
}
