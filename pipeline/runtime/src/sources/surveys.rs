//! Decoding survey layers and photos.

use std::path::Path;

use soilflow_geodata::Bundle;
use soilflow_graph::photos::Photo;
use soilflow_graph::zones::Layer;
use soilflow_records::{Change, Kind, LonLat, Shared, real};
use soilflow_store::Blobs;

use super::decode::{Decoder, check_archive};
use super::delivery::{Delivery, Item};
use crate::Farm;
use crate::photos::PIXELS;
use crate::tasks::guarded;

/// Groups the files of a kind into the pieces of input that they make.
pub(crate) fn bundles(kind: Kind, files: Vec<std::path::PathBuf>) -> Vec<Bundle> {
    if kind == Kind::Scenes {
        return soilflow_geodata::bundles(&files);
    }
    let is_photo = |path: &Path| {
        let ending = path.extension().unwrap_or_default();
        kind == Kind::Photos
            && ["jpg", "jpeg", "png"].iter().any(|own| ending.eq_ignore_ascii_case(own))
    };
    let (photos, layers): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_photo(path));
    let alone = photos.into_iter().map(|main| Bundle { files: vec![main.clone()], main });
    soilflow_surveys::bundles(&layers).into_iter().chain(alone).collect()
}

/// A file with its parts.
pub(crate) fn companions(kind: Kind, path: &Path) -> Vec<std::path::PathBuf> {
    match kind {
        Kind::Scenes => soilflow_geodata::companions(path),
        _ => soilflow_surveys::companions(path),
    }
}

impl Decoder<'_> {
    /// A fault that may pass, such as a store that is down, is an error, and adds nothing.
    pub fn survey(
        &self,
        kind: Kind,
        bundle: &Bundle,
        farm: &Farm,
        photos: &Blobs,
        delivery: &mut Delivery,
    ) -> Result<(), String> {
        let decoded = guarded(|| {
            match kind == Kind::Photos && !soilflow_surveys::is_georeferenced(&bundle.main) {
                true => self.photo(&bundle.main, photos),
                false => Ok(self.layer(kind, bundle, farm, delivery)),
            }
        });
        match decoded.unwrap_or_else(|fault| Ok(Err(fault)))? {
            Ok(item) => delivery.items.push(item),
            Err(reason) => {
                check_archive(&farm.layers(), &reason)?;
                self.reject(reason, delivery)
            }
        }
        Ok(())
    }

    fn layer(
        &self,
        kind: Kind,
        bundle: &Bundle,
        farm: &Farm,
        delivery: &mut Delivery,
    ) -> Result<Item, String> {
        let found = soilflow_surveys::inspect(kind, bundle, self.context.mapping, &farm.layers())?;
        if let Some(rows) = found.unusable() {
            self.reject(format!("{rows}. The rest was taken in"), delivery);
        }
        let layer = Layer {
            layer_id: format!("{kind}/{}", self.context.name),
            kind,
            bounds: found.bounds,
            content: found.content.clone(),
            recipe: serde_json::to_string(&found).map_err(|error| error.to_string())?,
        };
        let key = layer.layer_id.clone();
        Ok(Item::Layer(
            self.origin.clone(),
            key,
            Change::Assert { revision: None, value: Shared::new(layer) },
        ))
    }

    fn photo(&self, path: &Path, photos: &Blobs) -> Result<Result<Item, String>, String> {
        let (bytes, found) = match self.read_photo(path) {
            Ok(read) => read,
            Err(reason) => return Ok(Err(reason)),
        };
        let put =
            |bytes| photos.put(bytes).map_err(|error| format!("cannot store the photo: {error:#}"));
        let photo = Photo {
            photo_id: self.context.name.into(),
            time: found.time,
            place: found.place,
            original: put(bytes)?,
            thumbnail: put(PIXELS.write(&found.thumbnail))?,
            is_grey: found.is_grey,
            notes: found.notes,
        };
        let key = (photo.photo_id.clone(), photo.time);
        Ok(Ok(Item::Photo(
            self.origin.clone(),
            key,
            Change::Assert { revision: None, value: Shared::new(photo) },
        )))
    }

    /// With the time and place that the mapping gives, where the file has none.
    fn read_photo(&self, path: &Path) -> Result<(Vec<u8>, soilflow_images::Photo), String> {
        let bytes = super::inbox::read_at_most(path, soilflow_images::LARGEST_FILE)?;
        let mapping = self.context.mapping;
        let mut photo =
            soilflow_images::decode(&bytes, mapping.and_then(|mapping| mapping.time_zone))?;
        let constant = |name| mapping.and_then(|mapping| mapping.constant(name));
        if let (None, Some(time)) = (photo.time, constant("time")) {
            photo.time = Some(time.parse()?);
            photo.notes.push("its time is the mapping's".into());
        }
        if photo.place.is_none() && constant("lon").or(constant("lat")).is_some() {
            let degrees = |name, most: f64| {
                let number = constant(name).and_then(|text| text.parse::<f64>().ok());
                number
                    .filter(|number| number.abs() <= most)
                    .map(real)
                    .ok_or("the mapping's lon and lat must both be degrees")
            };
            photo.place = Some(LonLat { lon: degrees("lon", 180.0)?, lat: degrees("lat", 90.0)? });
            photo.notes.push("its position is the mapping's".into());
        }
        if photo
            .time
            .is_some_and(|time| time > self.context.now + std::time::Duration::from_secs(24 * 3600))
        {
            photo.time = None;
            photo.notes.push("its time lies in the future, and was not used".into());
        }
        Ok((bytes, photo))
    }
}
