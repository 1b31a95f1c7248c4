//! One asset of a STAC Item: what it holds, and where.

use std::path::Path;

use serde_json::Value;
use url::Url;

use crate::bands::{self, plain};
use crate::draft::Channel;
use crate::error::{Result, SceneError, reject};
use crate::intake::{Intake, Opened};
use crate::names::{extension, is_image};
use crate::scene::MaskKind;
use crate::stac::file_url;
use crate::{landsat, metadata};

const PICTURES: [&str; 6] =
    ["visual", "thumbnail", "overview", "preview", "renderedpreview", "tci"];

/// One entry of an item's `assets`.
pub(crate) struct Asset<'a> {
    pub key: &'a str,
    pub href: &'a str,
    pub json: &'a Value,
}

pub(crate) fn assets(item: &Value) -> impl Iterator<Item = Asset<'_>> {
    let entries = item["assets"].as_object().into_iter().flatten();
    entries.filter_map(|(key, json)| Some(Asset { key, href: json["href"].as_str()?, json }))
}

impl Asset<'_> {
    pub(crate) fn has_role(&self, role: &str) -> bool {
        self.json["roles"].as_array().is_some_and(|roles| roles.iter().any(|each| each == role))
    }

    /// Whether it may hold measurements, rather than a picture or a document.
    pub(crate) fn is_data(&self) -> bool {
        let media = self.json["type"].as_str().unwrap_or_default();
        let path = Path::new(self.href.split('?').next().unwrap_or_default());
        let other = ["json", "xml", "text", "png", "jpeg"].iter().any(|word| media.contains(word));
        let document = ["hdr", "xml", "json", "txt", "png", "jpg"].contains(&&*extension(path));
        let picture = PICTURES.iter().any(|word| self.has_role(word) || plain(self.key) == *word);
        (is_image(path) || !other && !document) && !picture
    }

    /// The last part of its href.
    pub(crate) fn file_name(&self) -> &str {
        self.href.split('?').next().unwrap_or_default().rsplit('/').next().unwrap_or_default()
    }

    /// Providers name a mask in its key or only in its file's name, among other words.
    pub(crate) fn mask(&self) -> Option<MaskKind> {
        // A stack of bands may be named after all that is in it.
        let file_name = Some(self.file_name()).filter(|_| !self.is_spectral());
        [Some(self.key), file_name].into_iter().flatten().find_map(|name| {
            let name = name.to_lowercase();
            let words: Vec<_> = name.split(|letter: char| !letter.is_alphanumeric()).collect();
            // Planet calls an order's bundle `analytic_sr_udm2`, and that may be in the bands' name.
            let is_bands = words.iter().any(|word| ["sr", "analyticms"].contains(word));
            if words.iter().any(|word| ["scl", "scl20m", "scl60m"].contains(word)) {
                Some(MaskKind::Scl)
            } else if words.iter().any(|word| word.ends_with("udm2")) && !is_bands {
                Some(MaskKind::Clear)
            } else {
                plain(&name).contains("qapixel").then_some(MaskKind::QaPixel)
            }
        })
    }

    /// A fact about one band, where STAC 1.0 or 1.1 puts it.
    pub(crate) fn fact(&self, index: usize, extension: &str, key: &str) -> Option<&Value> {
        let (band, prefixed) = (&self.json["bands"][index], format!("{extension}:{key}"));
        let old = &self.json[format!("{extension}:bands")][index][key];
        let places = [old, &band[&prefixed], &band[key], &self.json[&prefixed], &self.json[key]];
        places.into_iter().find(|value| !value.is_null())
    }

    fn number(&self, index: usize, extension: &str, key: &str) -> Option<f64> {
        self.fact(index, extension, key)?.as_f64()
    }

    fn band_name(&self, index: usize) -> Option<&str> {
        let text = |key| self.fact(index, "eo", key)?.as_str();
        let name = text("name").filter(|name| bands::sentinel2_id(name).is_some());
        let common = text("common_name").filter(|common| *common != "rededge" || name.is_none());
        common.or(text("name"))
    }

    pub(crate) fn band_count(&self) -> Option<usize> {
        ["eo:bands", "bands"].iter().find_map(|key| self.json[key].as_array()).map(Vec::len)
    }

    pub(crate) fn sentinel2_id(&self) -> Option<usize> {
        let named = || bands::sentinel2_id(self.fact(0, "eo", "name")?.as_str()?);
        bands::sentinel2_id(self.key).or_else(named).filter(|_| self.band_count().unwrap_or(1) == 1)
    }

    /// Whether the item gives it a wavelength of reflected light, or a name that implies one.
    pub(crate) fn is_spectral(&self) -> bool {
        match self.number(0, "eo", "center_wavelength") {
            _ if self.band_name(0) == Some("pan") => false,
            Some(centre) => bands::measured(centre, None).wavelength_nm.0 < 3000.0,
            None => bands::named(self.band_name(0).unwrap_or(self.key)).is_some(),
        }
    }

    pub(crate) fn open(&self, base: &Url, intake: &mut Intake) -> Result<Opened> {
        let checksum = self.json["file:checksum"].as_str().map(str::to_owned);
        let downloaded = landsat::downloaded(self, base).and_then(|path| file_url(&path));
        let opened = match downloaded.map_or_else(|| base.join(self.href), Ok) {
            Ok(url) if url.scheme() != "file" => intake.remote(&url, checksum),
            url => match url.ok().and_then(|url| url.to_file_path().ok()) {
                Some(path) => intake.local(&path),
                None => Err(SceneError::invalid("its href is neither a path nor a URL")),
            },
        };
        opened.map_err(|error| error.within(&format!("asset {:?}", self.key)))
    }

    /// Lays the item's facts over the file's.
    pub(crate) fn describe(&self, channels: &mut [Channel]) -> Result<()> {
        let count = channels.len();
        if let Some(listed) = self.band_count().filter(|listed| *listed != count) {
            reject!("asset {:?} has {count} bands, but the item lists {listed}", self.key);
        }
        for (index, channel) in channels.iter_mut().enumerate() {
            let unit = self.fact(index, "raster", "unit").and_then(Value::as_str);
            metadata::check_unit(unit.unwrap_or_default())?;
            let name = self.band_name(index).or((count == 1).then_some(self.key));
            channel.name = name.map(str::to_owned).or(channel.name.take());
            if let Some(centre) = self.number(index, "eo", "center_wavelength") {
                let fwhm = self.number(index, "eo", "full_width_half_max");
                channel.spectral = Some(bands::measured(centre, fwhm));
            }
            channel.scale = self.number(index, "raster", "scale").or(channel.scale);
            channel.offset = self.number(index, "raster", "offset").or(channel.offset);
            channel.nodata.extend(self.number(index, "raster", "nodata"));
        }
        Ok(())
    }
}
