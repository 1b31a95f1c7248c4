//! The tables about fields, lab samples, scenes and models.

use std::sync::Arc;
use std::time::Duration;

use soilflow_records::{NodeId, Real, Time, unit_of};

use crate::table::table;

/// The property that is the mean moisture of a node's root zone.
pub const ROOT_ZONE: &str = "root_zone_moisture";
/// A node counts towards its field's figures while it is at most this far behind the newest.
pub const NODES_IN_STEP: Duration = Duration::from_hours(24);

table! {
    /// The newest trusted value per node or field, depth, property and lab method.
    Latest in "latest" {
        /// The node. NULL in a row about a whole field.
        node_id: Option<NodeId>,
        /// The field, or the one that the node lies in. NULL once the node has left the place of this value.
        field_id: Option<Arc<str>>,
        /// The depth of a sensor, or the lower edge of a sampled layer.
        depth_cm: Option<Real> as "cm",
        /// The property.
        property: Arc<str>,
        /// When it was measured, or its newest sample taken. NULL for undated samples.
        time: Option<Time> as "UTC",
        /// The value. NULL if the lab gave only a bound.
        value: Option<Real> as "see unit",
        /// The low end of an estimate's 90% interval, or the least that censored results allow.
        low: Option<Real> as "see unit",
        /// The high end of that interval, or the most that censored results allow.
        high: Option<Real> as "see unit",
        /// Of the value and its interval.
        unit: Arc<str>,
        /// `measured` or `estimated`.
        basis: Arc<str>,
        /// The moisture method, the lab method that the value is on the scale of, or the rule of a root zone.
        method: Option<Arc<str>>,
        /// The upper edge of a sampled layer.
        depth_from_cm: Option<Real> as "cm",
        /// How many lab samples it comes from.
        samples: Option<i64>,
        /// When the oldest of the field's samples that count was taken. NULL if one is undated.
        since: Option<Time> as "UTC",
    }
}

impl Latest {
    /// In a row about a root zone, the rule that says how deep that is.
    pub fn root_zone_rule(&self) -> Option<&str> {
        self.method.as_deref().filter(|_| &*self.property == ROOT_ZONE)
    }
}

table! {
    /// One analyte of one lab sample.
    SampleRow in "samples" {
        /// The sample's name.
        sample_id: String,
        /// When it was taken.
        time: Option<Time> as "UTC",
        /// WGS 84 longitude. NULL for a composite of a field or zone.
        lon: Option<Real> as "°",
        /// WGS 84 latitude. NULL for a composite of a field or zone.
        lat: Option<Real> as "°",
        /// The analyte.
        property: String,
        /// The result, or the bound of a censored one.
        value: Option<Real> as "see unit",
        /// Of the value.
        unit: String,
        /// Whether the result is outside the method's range.
        censored: bool,
        /// The lab's method.
        method: Option<String>,
        /// `<` or `>`: the side of its bound on which a censored result lies.
        qualifier: Option<String>,
        /// The field that it names or lies in.
        field_id: Option<Arc<str>>,
        /// The upper edge of the sampled layer.
        depth_from_cm: Option<Real> as "cm",
        /// The lower edge of the sampled layer.
        depth_cm: Option<Real> as "cm",
        /// The zone that a composite was mixed from.
        zone: Option<String>,
    }
}

table! {
    /// One satellite or airborne scene.
    SceneRow in "scenes" {
        /// The scene's name.
        scene_id: String,
        /// When it was taken.
        time: Time as "UTC",
        /// The instrument.
        sensor: String,
        /// How many usable bands it has.
        bands: i64,
        /// The centre of each usable band.
        wavelengths: Arc<[Real]> as "nm",
        /// The side of a pixel.
        pixel_m: Real as "m",
        /// Its coordinate reference system.
        crs: String,
        /// As its provider states it.
        cloud_cover: Option<Real> as "%",
        /// The least longitude that it covers.
        west: Real as "°",
        /// The least latitude that it covers.
        south: Real as "°",
        /// The greatest longitude that it covers.
        east: Real as "°",
        /// The greatest latitude that it covers.
        north: Real as "°",
    }
}

table! {
    /// What one scene shows of one field.
    Spectrum in "spectra" {
        /// The field.
        field_id: Arc<str>,
        /// The scene.
        scene_id: String,
        /// When the scene was taken.
        time: Time as "UTC",
        /// The field's pixels that have data and are free of cloud.
        clear_pixels: i64,
        /// Those of them that show bare soil.
        bare_pixels: i64,
        /// The mean of the clear pixels at the scene's `wavelengths`. NULL if there are none.
        clear_reflectance: Option<Arc<[Real]>> as "1",
        /// The mean of the bare pixels at the scene's `wavelengths`. NULL if there are none.
        bare_reflectance: Option<Arc<[Real]>> as "1",
    }
}

table! {
    /// One model's estimate of one property of a field's topsoil, from a scene or a map.
    FieldEstimate in "field_estimates" {
        /// The field.
        field_id: Arc<str>,
        /// When the scene was taken, or the field's newest sample in a map. NULL if the samples are undated.
        time: Option<Time> as "UTC",
        /// The property.
        property: String,
        /// The estimate. NULL if the model gave no finite number.
        value: Option<Real> as "see unit",
        /// The low end of the 90% interval.
        low: Option<Real> as "see unit",
        /// The high end of the 90% interval.
        high: Option<Real> as "see unit",
        /// Of the value and its interval.
        unit: String,
        /// The model has shown skill on held-out data, and this input is like its training data.
        validated: bool,
        /// The model, as listed in `models`.
        model_id: String,
        /// The scene. NULL for a map that uses none.
        scene_id: Option<String>,
        /// The lab method of the samples that the model learned from.
        method: Option<String>,
        /// The upper edge of the layer that they came from.
        depth_from_cm: Option<Real> as "cm",
        /// The lower edge of that layer.
        depth_cm: Option<Real> as "cm",
        /// For a map's mean, the share of the field that has a value. NULL for a scene's estimate.
        mapped_share: Option<Real> as "1",
        /// For a map's mean, the field's limit by the first rule on the property.
        threshold: Option<Real> as "see unit",
        /// The expected area past that limit, be it an upper or a lower one.
        area_over_limit_ha: Option<Real> as "ha",
        /// The low end of that area's 90% interval.
        area_over_limit_low_ha: Option<Real> as "ha",
        /// The high end of that interval.
        area_over_limit_high_ha: Option<Real> as "ha",
        /// How many samples the model learned from, on the whole farm.
        samples: Option<i64>,
    }
}

table! {
    /// How one property of one field changed from one campaign of sampling to the next.
    FieldChange in "field_changes" {
        /// The field.
        field_id: Arc<str>,
        /// The property.
        property: String,
        /// The lab method of both campaigns.
        method: Option<String>,
        /// The upper edge of the layer that both sampled.
        depth_from_cm: Option<Real> as "cm",
        /// The lower edge of that layer.
        depth_cm: Option<Real> as "cm",
        /// When the earlier campaign's newest sample was taken.
        earlier_time: Time as "UTC",
        /// When the later campaign's newest sample was taken.
        time: Time as "UTC",
        /// The field's later mean, less its earlier one.
        change: Real as "see unit",
        /// The low end of its 90% interval. NULL if a campaign has only one sample.
        low: Option<Real> as "see unit",
        /// The high end of that interval.
        high: Option<Real> as "see unit",
        /// Of the change and its interval.
        unit: String,
        /// `estimated` from a map, or `measured` by the samples' weighted means.
        basis: String,
        /// How many samples the earlier campaign has in the field.
        earlier_samples: i64,
        /// How many the later one has.
        samples: i64,
    }
}

table! {
    /// One layer of one map: a Cloud Optimized GeoTIFF.
    Map in "maps" {
        /// What is mapped.
        property: String,
        /// `estimate`, `low`, `high`, `spread` across the fold models, `probability` of being past the limit, or an orthomosaic's `class` and `confidence`.
        layer: String,
        /// The file, from the farm's folder.
        path: String,
        /// Of its cells.
        unit: String,
        /// The rule that a `probability` is for.
        rule: Option<String>,
        /// Of the newest sample. NULL if they are undated.
        time: Option<Time> as "UTC",
        /// The model, as listed in `models`.
        model_id: String,
        /// The scene whose spectra it uses. NULL for kriging alone.
        scene_id: Option<String>,
        /// The side of a cell.
        cell_m: Real as "m",
        /// Its coordinate reference system.
        crs: String,
        /// The lab method of its samples.
        method: Option<String>,
        /// The upper edge of the layer that they came from.
        depth_from_cm: Option<Real> as "cm",
        /// The lower edge of that layer.
        depth_cm: Option<Real> as "cm",
        /// How many samples it was made from.
        samples: Option<i64>,
    }
}

table! {
    /// One property of one model in use, or of one that cannot be trained or applied yet.
    Model in "models" {
        /// The model. NULL while there is none.
        model_id: Option<String>,
        /// `node` for VNIR and permittivity, `soil` for scenes, `map`, `photos` or `zones`.
        kind: String,
        /// A node method, a sensor or a spectral library; for a map, `samples` or one of its candidates; for zones, the field.
        input: String,
        /// What it estimates.
        property: String,
        /// The lab method of its samples.
        method: Option<String>,
        /// `ready`, `training`, `waiting` for more data or `failed`; a map's candidate is `chosen` or `compared`.
        status: String,
        /// What is missing, where it does not apply, or the wavelengths that it chose.
        note: Option<String>,
        /// How many samples it was judged on, or has so far.
        samples: i64,
        /// R² on held-out samples.
        r2: Option<Real> as "1",
        /// The mean absolute error on held-out samples.
        mae: Option<Real> as "the property's",
        /// That of always answering the training mean.
        baseline_mae: Option<Real> as "the property's",
        /// The share of held-out samples inside their 90% interval.
        coverage: Option<Real> as "1",
        /// Whether its held-out R² is clearly above zero.
        validated: bool,
        /// Of the property.
        unit: Option<String>,
        /// The upper edge of the layer that its samples came from.
        depth_from_cm: Option<Real> as "cm",
        /// The lower edge of that layer.
        depth_cm: Option<Real> as "cm",
        /// Of a photo model, the share of held-out photos that it put in the right class.
        accuracy: Option<Real> as "1",
        /// That of always answering the commonest class.
        baseline_accuracy: Option<Real> as "1",
    }
}

impl Model {
    /// A row that is `ready`, with no id or figures yet.
    pub fn new(kind: &str, input: &str, property: &str, samples: usize) -> Model {
        Model {
            model_id: None,
            kind: kind.into(),
            input: input.into(),
            property: property.into(),
            method: None,
            status: "ready".into(),
            note: None,
            samples: samples as i64,
            r2: None,
            mae: None,
            baseline_mae: None,
            coverage: None,
            validated: false,
            unit: Some(unit_of(property).into())
                .filter(|_| !["any", "class", "zone"].contains(&property)),
            depth_from_cm: None,
            depth_cm: None,
            accuracy: None,
            baseline_accuracy: None,
        }
    }

    /// The row of a model that could not be made.
    pub fn failed(self, cause: String) -> Model {
        Model { status: "failed".into(), note: Some(cause), ..self }
    }

    /// The row of a model that lacks something.
    pub fn waiting(self, missing: String) -> Model {
        Model { status: "waiting".into(), note: Some(missing), ..self }
    }
}
