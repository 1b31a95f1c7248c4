//! Survey layers, management zones and sampling plans. `docs/zones.md` has the method.
//!
//! [`layer_features`] and [`scene_indices`] give bytes that stay valid while the field and that
//! input stay the same. A [`Stack`] of them makes a [`Zoning`], or a [`Report`] on several. Each of
//! these steps is a task, which [`divide`] asks for. [`describe`] adds what is known of the soil.
//!
//! A field's [`ZoneHistory`] has its lock, and the zones that its composite samples were taken in.

mod composite_plan;
mod composites;
mod describe;
mod divide;
mod drone;
mod evaluate;
mod features;
mod history;
mod layers;
mod locks;
mod map_means;
mod own_zones;
mod plan_files;
mod same_ground;
mod sampling;
mod stack;
mod stored;
mod tasks;
mod values;
mod zone_map;
mod zoning;

use soilflow_engine::Registry;
use soilflow_tables::{LayerRow, Model, Table, ZoneCell, ZoneEstimate, ZoneRow};

pub use composite_plan::{PlannedComposite, USUAL_CORES, USUAL_MARGIN_M, composite_plan};
pub use composites::Campaign;
pub use describe::{FieldSoil, ZoneSoil, describe};
pub use divide::{ZoneSetup, Zones, divide};
pub use drone::resnet;
pub use evaluate::{Against, Report, ReportRow};
pub use features::{GridSpec, layer_features, scene_indices};
pub use history::{Lock, LockZones, UnlockZones, ZoneHistory, ZoneKeeper};
pub use layers::{LayerFeed, Layers, RetractLayer};
pub use locks::FitLockedZones;
pub use own_zones::own_zones;
pub use sampling::{MOST_PLACES, PlanRequest, PlannedSample, SamplingPlan, sampling_plan};
pub use stack::Stack;
pub use stored::{FieldZones, yield_maps};
pub use tasks::{DivideField, GridLayers, GridScene, Zoned};
pub use zone_map::{Zone, ZoneMap};
pub use zoning::Zoning;

/// Adds the survey feeds, and the tables of layers and zones.
pub fn register(registry: &mut Registry) {
    for feed in LayerFeed::surveys() {
        registry.feed(feed);
    }
    registry.section::<Layers>().request::<RetractLayer>().configured(ZoneSetup::all);
    registry.service(ZoneKeeper::restore).request::<LockZones>().request::<UnlockZones>();
    registry.table::<LayerRow>().table::<ZoneRow>().table::<ZoneEstimate>().table::<Model>();
    registry.table_in_blobs::<ZoneCell>(|blobs, blob| {
        let cells = Zoning::from_bytes(&blobs.get(blob)?)?.cells(&blob.to_string())?;
        Ok(ZoneCell::batch(&Vec::from_iter(&cells)))
    });
}
