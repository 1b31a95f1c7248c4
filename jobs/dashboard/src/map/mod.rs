//! What the map shows. `assets/map.js` draws it.

mod layers;
pub mod limits;
pub mod overlay;
pub mod probe;
pub mod raster;
pub mod scale;
mod shape;

use std::collections::BTreeSet;

use anyhow::Result;
use geo::{BoundingRect, MultiPoint, Rect};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use soilflow_rates::Rate;
use soilflow_records::Real;
use soilflow_tables::{Alert, Latest, Map};

use crate::farm::status::Place;
use crate::farm::{Farm, Node, is_sensed};
use crate::pages::Asked;
use crate::{App, link_to, tables, words};
use shape::Shape;

/// The fields and nodes on the map.
struct MapView<'a> {
    farm: &'a Farm,
    /// The one field, on its page.
    field_id: Option<&'a str>,
    fields: Vec<(Place<'a>, &'a geo::MultiPolygon)>,
    nodes: Vec<&'a Node>,
}

/// Values that may share a colour scale. Those of other layers or lab methods may not.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Series {
    property: String,
    depth_cm: Option<Real>,
    depth_from_cm: Option<Real>,
    method: Option<String>,
}

impl Series {
    fn of(row: &Latest) -> Series {
        let method = row.method.as_deref().filter(|_| !is_sensed(&row.property));
        Series {
            property: row.property.to_string(),
            depth_cm: row.depth_cm,
            depth_from_cm: row.depth_from_cm,
            method: method.map(String::from),
        }
    }

    fn title(&self) -> String {
        let depth = words::depth(self.depth_from_cm, self.depth_cm);
        words::dotted([Some(words::property(&self.property)), depth, self.method.clone()])
    }
}

enum LayerContent<'a> {
    Status,
    Values(Series),
    Overlay(&'a [Map]),
    Zones,
    Rates(&'a str),
    Photos,
}

struct MapLayer<'a> {
    group: &'static str,
    /// Also names the layer in the page's address.
    title: String,
    content: LayerContent<'a>,
}

/// One layer, ready to be drawn.
#[derive(Default)]
struct Drawing {
    shapes: Vec<Shape>,
    /// Each one's address, and what it covers.
    images: Vec<(String, Rect)>,
    /// The address that gives the images' value at a place.
    probe: Option<String>,
    legend: Markup,
}

#[derive(Deserialize)]
struct Found {}

impl<'a> MapView<'a> {
    fn new(farm: &'a Farm, field_id: Option<&'a str>) -> MapView<'a> {
        let is_shown = |id: Option<&str>| field_id.is_none() || id == field_id;
        let fields = farm.fields.iter().filter(|field| is_shown(Some(&field.field_id)));
        let nodes = farm.nodes.values().filter(|node| is_shown(node.field_id.as_deref()));
        MapView {
            farm,
            field_id,
            fields: fields.map(|field| (farm.field(field), &*field.boundary)).collect(),
            nodes: nodes.filter(|node| node.position.is_some()).collect(),
        }
    }

    fn bounds(&self) -> Option<Rect> {
        let boxes = self.fields.iter().filter_map(|(_, boundary)| boundary.bounding_rect());
        let corners = boxes.flat_map(|bounds| [bounds.min().into(), bounds.max().into()]);
        let nodes = self.nodes.iter().filter_map(|node| Some(node.position?.point()));
        MultiPoint::from_iter(corners.chain(nodes)).bounding_rect()
    }

    /// A link to a field's page, unless this is that page.
    fn link_to_field(&self, field_id: &str) -> Option<String> {
        self.field_id.is_none().then(|| link_to(None, Some(field_id)))
    }

    /// A field's page opens on the map of what it has an alert about, or else on its zones.
    fn most_telling<'l>(&self, layers: &'l [MapLayer<'a>]) -> Option<&'l MapLayer<'a>> {
        let alerts = &self.farm.rows_of(self.field_id?).alerts;
        layers.iter().find(|layer| match layer.content {
            LayerContent::Overlay([map, ..]) => {
                let is_mapped = |alert: &Alert| {
                    (&alert.property, alert.depth_from_cm, alert.depth_cm)
                        == (&map.property, map.depth_from_cm, map.depth_cm)
                };
                alerts.iter().any(is_mapped)
            }
            LayerContent::Zones => true,
            _ => false,
        })
    }

    fn layers(
        &self,
        maps: &'a [Map],
        rates: &'a [Rate],
        has_zones: bool,
        has_photos: bool,
    ) -> Vec<MapLayer<'a>> {
        let of_fields = self.fields.iter().map(|(place, _)| self.farm.rows_of(place.name));
        let rows = of_fields.chain(self.nodes.iter().map(|node| &node.rows));
        let values = rows.flat_map(|rows| &rows.values);
        let values = values.filter(|row| row.root_zone_rule().is_none());
        let series: BTreeSet<_> = values.map(Series::of).collect();
        let (sensed, soil): (Vec<_>, Vec<_>) =
            series.into_iter().partition(|series| is_sensed(&series.property));
        let layer = |group, title: &str, content| MapLayer { group, title: title.into(), content };
        let values =
            |group, series: Series| layer(group, &series.title(), LayerContent::Values(series));

        let mut layers = vec![layer("Now", "Status", LayerContent::Status)];
        layers.extend(sensed.into_iter().map(|series| values("Now", series)));
        layers.extend(
            overlay::layers(maps).map(|files| {
                layer("Maps", &overlay::title(&files[0]), LayerContent::Overlay(files))
            }),
        );
        layers.extend(has_zones.then(|| layer("Maps", "Management zones", LayerContent::Zones)));
        layers.extend(has_photos.then(|| layer("Maps", "Soil photos", LayerContent::Photos)));
        let recommendations = rates.chunk_by(|one, other| one.name == other.name);
        layers.extend(recommendations.map(|rows| {
            layer("Rates", &words::rate_map(&rows[0]), LayerContent::Rates(&rows[0].name))
        }));
        layers.extend(soil.into_iter().map(|series| values("Field averages", series)));
        words::number_repeats(layers.iter_mut().map(|layer| &mut layer.title), |count| {
            format!(" ({count})")
        });
        layers
    }
}

fn corners(bounds: Rect) -> [[f64; 2]; 2] {
    [[bounds.min().y, bounds.min().x], [bounds.max().y, bounds.max().x]]
}

/// The map of the farm or of one field, with its layer picker and legend.
pub async fn panel(
    app: &App,
    farm: &Farm,
    field_id: Option<&str>,
    asked: &Asked,
) -> Result<Markup> {
    let (in_field, params) = tables::in_field(field_id);
    let zones = format!("SELECT zone FROM zones WHERE {in_field} LIMIT 1");
    let photos = format!("SELECT lon FROM photos WHERE {in_field} AND lon IS NOT NULL LIMIT 1");
    let (maps, rates, zones, photos) = tokio::try_join!(
        overlay::list(&app.tables),
        app.tables.of_fields::<Rate>("rates", field_id, "name, field_id, zone"),
        app.tables.select::<Found>(&zones, params.clone()),
        app.tables.select::<Found>(&photos, params),
    )?;
    let view = MapView::new(farm, field_id);
    let layers = view.layers(&maps, &rates, !zones.is_empty(), !photos.is_empty());
    let chosen = layers.iter().find(|layer| Some(&*layer.title) == asked.get("layer"));
    let chosen = chosen.or_else(|| view.most_telling(&layers)).unwrap_or(&layers[0]);
    let drawing = match &chosen.content {
        LayerContent::Status => view.status(),
        LayerContent::Values(series) => view.values(series),
        LayerContent::Overlay(files) => view.overlay(app, files, &maps).await?,
        LayerContent::Zones => view.zones(app).await?,
        LayerContent::Rates(name) => view.rates(app, name, &rates).await?,
        LayerContent::Photos => view.photos(app).await?,
    };
    let bounds = view.bounds().or(drawing.images.first().map(|(_, bounds)| *bounds));
    let images = drawing.images.iter().map(|(url, bounds)| (url, corners(*bounds)));
    let spec = json!({
        "bounds": bounds.map(corners),
        "images": Vec::from_iter(images),
        "probe": drawing.probe,
        "shapes": drawing.shapes,
        "layer": chosen.title,
    });
    Ok(html! {
        section #map-panel .card.map aria-label="Map" {
            header {
                h2 { "Map" }
                label.picker {
                    span.muted { "Layer" }
                    select #layer name="layer" data-asks {
                        @for group in layers.chunk_by(|one, other| one.group == other.group) {
                            optgroup label=(group[0].group) {
                                @for layer in group {
                                    option value=(layer.title) selected[layer.title == chosen.title] { (layer.title) }
                                }
                            }
                        }
                    }
                }
            }
            @if bounds.is_some() || !drawing.shapes.is_empty() {
                farm-map #map .map-frame data-spec=(spec) role="group"
                    aria-label="Map. The arrow keys move it, and Enter tells what is at its centre." {}
                div #map-details role="status" data-kept {}
                div #legend .legend { (drawing.legend) }
            } @else {
                p.empty { "The map shows once a field has a boundary, or a node a position." }
            }
        }
    })
}
