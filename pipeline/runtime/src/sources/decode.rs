//! From bytes to items: one decoder for each kind, shared by every source.

use std::cell::Cell;
use std::path::Path;

use soilflow_formats::{Bookmark, Context, Reject, RowCache};
use soilflow_geodata::{Access, Bundle, SceneError};
use soilflow_graph::soil::{SampleKey, Scene};
use soilflow_history::{NodeKey, Sensor};
use soilflow_records::{Change, Kind, Shared, Time};
use soilflow_settings::{Mapping, Settings};

use super::delivery::{Delivery, Item, Origin, Place};
use crate::Farm;
use crate::tasks::guarded;

thread_local! {
    /// Each source has a thread.
    static ROW_CACHE: Cell<RowCache> = Cell::default();
}

/// How a decoder is to read the file of this name.
pub fn file_context<'a>(name: &'a str, mapping: Option<&'a Mapping>, now: Time) -> Context<'a> {
    Context {
        name,
        from_topic: false,
        mapping,
        key: None,
        now,
        to_lon_lat: &soilflow_geodata::to_lon_lat,
    }
}

/// Fails if a reason to reject some input may be no more than a full disk under its archive.
pub(super) fn check_archive(archive: &Path, reason: &str) -> Result<(), String> {
    // The copy that did not fit is gone, so a smaller one may fit by now.
    if reason.contains("into the archive: No space left on device") {
        return Err(reason.into());
    }
    soilflow_store::check_room(archive).map_err(|error| format!("{error:#}"))
}

/// One file or message.
pub(super) struct Decoder<'a> {
    pub origin: Origin,
    /// Asked only for a reject or a capture.
    pub place: &'a dyn Fn() -> Place,
    pub context: Context<'a>,
}

/// Where a scene is described.
pub(super) enum SceneInput<'a> {
    Item(&'a [u8]),
    /// Files, and the folder that they may refer to each other in.
    Files(&'a Bundle, &'a Path),
}

impl Decoder<'_> {
    pub fn reject(&self, reason: String, delivery: &mut Delivery) {
        delivery.reject((self.place)(), reason);
    }

    fn reject_parts(&self, rejects: Vec<Reject>, delivery: &mut Delivery) {
        rejects.into_iter().for_each(|reject| {
            delivery.reject((self.place)().within(&reject.position), reject.reason)
        });
    }

    /// Decodes up to `limit` records. Returns where it stopped, and whether there are more.
    pub fn node_rows(
        &self,
        kind: Kind,
        bytes: &[u8],
        resume: Option<&Bookmark>,
        limit: usize,
        delivery: &mut Delivery,
    ) -> Result<(Bookmark, bool), String> {
        let rows = guarded(|| {
            // One that a fault has passed through is not put back.
            let mut cache = ROW_CACHE.take();
            let rows = cache.node_rows(kind, bytes, resume, limit, &self.context);
            ROW_CACHE.set(cache);
            rows
        })
        .flatten()?;
        delivery.items.extend(rows.records.into_iter().map(|(_, record)| {
            let key = NodeKey {
                node_id: record.node_id,
                time: record.time,
                sensor: Sensor::of(&record.measurement),
            };
            Item::Node(
                self.origin.clone(),
                key,
                Change::Assert { revision: record.revision, value: record.measurement },
            )
        }));
        self.reject_parts(rows.rejects, delivery);
        Ok((rows.bookmark, rows.more))
    }

    pub fn capture(&self, meta: &[u8], iq: Vec<u8>, delivery: &mut Delivery) {
        match guarded(|| soilflow_formats::capture(meta, iq, &self.context)).flatten() {
            Ok(capture) => {
                delivery.iq_bytes += capture.iq.len();
                delivery.items.push(Item::Capture {
                    origin: self.origin.clone(),
                    place: (self.place)(),
                    capture,
                });
            }
            Err(reason) => self.reject(reason, delivery),
        }
    }

    pub fn lab_sheet(&self, bytes: &[u8], delivery: &mut Delivery) {
        match guarded(|| soilflow_formats::lab_sheet(bytes, &self.context)).flatten() {
            Ok(sheet) => {
                delivery.items.extend(sheet.samples.into_iter().map(|(_, value)| {
                    Item::Sample(
                        self.origin.clone(),
                        SampleKey::of(&value),
                        Change::Assert { revision: value.revision, value },
                    )
                }));
                self.reject_parts(sheet.rejects, delivery);
            }
            Err(reason) => self.reject(reason, delivery),
        }
    }

    /// A fault that may pass, such as a server that is down, is an error, and adds nothing.
    pub fn scenes(
        &self,
        input: SceneInput,
        farm: &Farm,
        settings: &Settings,
        delivery: &mut Delivery,
    ) -> Result<(), String> {
        let access =
            Access { settings: &settings.scenes, farm: farm.root(), archive: &farm.archive() };
        let Context { mapping, now, .. } = self.context;
        let inspected = guarded(|| match input {
            SceneInput::Item(json) => soilflow_geodata::inspect_item(json, mapping, &access, now),
            SceneInput::Files(bundle, folder) => {
                soilflow_geodata::inspect(bundle, folder, mapping, &access, now)
            }
        });
        let found: Vec<Result<_, SceneError>> = match inspected {
            Ok(inspected) => inspected.unwrap_or_else(|error| vec![Err(error)]),
            Err(fault) => {
                self.reject(fault, delivery);
                Vec::new()
            }
        };
        if let Some(error) =
            found.iter().filter_map(|scene| scene.as_ref().err()).find(|error| error.is_transient())
        {
            return Err(error.to_string());
        }
        let mut errors = found.iter().filter_map(|scene| scene.as_ref().err());
        errors.try_for_each(|error| check_archive(access.archive, &error.to_string()))?;
        for scene in found {
            match scene.map_err(|error| error.to_string()).and_then(|scene| describe(&scene)) {
                Ok(scene) => {
                    let id = scene.scene_id.clone();
                    let change = Change::Assert { revision: None, value: Shared::new(scene) };
                    delivery.items.push(Item::Scene(self.origin.clone(), id, change));
                }
                Err(reason) => self.reject(reason, delivery),
            }
        }
        Ok(())
    }
}

fn describe(scene: &soilflow_geodata::Scene) -> Result<Scene, String> {
    Ok(Scene {
        scene_id: scene.scene_id.clone(),
        time: scene.time,
        sensor: scene.sensor.clone(),
        bands: scene.bands.as_slice().into(),
        bounds: scene.bounds,
        pixel_m: scene.pixel_m,
        crs: scene.crs.clone(),
        cloud_cover: scene.cloud_cover,
        mask: None,
        recipe: serde_json::to_string(scene).map_err(|error| error.to_string())?,
    })
}
