//! `soilflow retract`.

use std::path::PathBuf;

use anyhow::Result;
use soilflow_engine::sources::name_to_retract;
use soilflow_engine::{Command, Farm};
use soilflow_nodes::{RetractReadings, UseNodeModel};
use soilflow_photos::UsePhotoModel;
use soilflow_records::{Kind, Time, real};
use soilflow_soil::{RemoveLibrary, RetractSample, RetractScene, UseMask};
use soilflow_zoning::RetractLayer;

use super::{order, submit};

#[derive(clap::Subcommand)]
pub enum Retract {
    /// Every record from one file, whether it came by the inbox or by Kafka
    File {
        /// The file's name, or its path
        file: PathBuf,
    },
    /// A node's reading at one time, or its readings in a span of time
    Reading {
        node_id: String,
        /// As in the table readings, such as 2026-05-01T06:00:00Z
        time: Time,
        /// The last time of a span
        #[arg(long, value_name = "TIME")]
        to: Option<Time>,
        /// Only its chirps, vnir or probes records
        #[arg(long)]
        kind: Option<Kind>,
        /// Only a probe's records that name this depth
        #[arg(long, value_name = "CM")]
        depth_cm: Option<f64>,
    },
    /// A lab sample
    Sample {
        sample_id: String,
        /// Only this property of it
        #[arg(long)]
        property: Option<String>,
        /// Only its results by this method
        #[arg(long)]
        method: Option<String>,
        /// Of several samples with that id, the one in this field
        #[arg(long, value_name = "NAME")]
        field: Option<String>,
        /// Of several samples with that id, the one at this place
        #[arg(long, value_name = "LON,LAT", allow_hyphen_values = true, value_parser = lon_lat)]
        at: Option<[f64; 2]>,
    },
    /// A survey layer
    Layer {
        /// As in the table layers
        layer_id: String,
    },
    /// A scene
    Scene { scene_id: String },
    /// A model that `train` added
    Model {
        /// `node`, `mask` or `photos`, which bring back the default, or a library's `input` in the table models
        name: String,
    },
}

fn lon_lat(text: &str) -> Result<[f64; 2], &'static str> {
    let degrees =
        |(lon, lat): (&str, &str)| Some([lon.trim().parse().ok()?, lat.trim().parse().ok()?]);
    text.split_once(',')
        .and_then(degrees)
        .ok_or("give a longitude and a latitude, as in -93.62,42.03")
}

impl Retract {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        match self {
            Retract::File { file } => {
                order(farm, Command::RetractFile(name_to_retract(farm, &file)))
            }
            Retract::Reading { node_id, time: first, to, kind, depth_cm } => {
                let (node_id, last, depth_cm) =
                    (node_id.into(), to.unwrap_or(first), depth_cm.map(real));
                submit(farm, &RetractReadings { node_id, first, last, kind, depth_cm })
            }
            Retract::Sample { sample_id, property, method, field, at } => {
                submit(farm, &RetractSample { sample_id, property, method, field, at })
            }
            Retract::Layer { layer_id } => submit(farm, &RetractLayer(layer_id)),
            Retract::Scene { scene_id } => submit(farm, &RetractScene(scene_id)),
            Retract::Model { name } => match name.as_str() {
                "node" => submit(farm, &UseNodeModel(None)),
                "mask" => submit(farm, &UseMask(None)),
                "photos" => submit(farm, &UsePhotoModel(None)),
                _ => submit(farm, &RemoveLibrary(name)),
            },
        }
    }
}
