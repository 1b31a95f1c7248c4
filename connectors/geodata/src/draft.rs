//! A scene as its product describes it, and its completion from what the user says.

use std::ops::RangeInclusive;
use std::time::Duration;

use soilflow_records::{Band, Time, real};

use crate::bands::{self, plain};
use crate::crs::Projection;
use crate::error::{Result, SceneError, reject};
use crate::hints::{Hints, time_in_name};
use crate::intake::Opened;
use crate::names::SIDECAR_SUFFIX;
use crate::scene::{Layer, Mask, MaskKind, Recipe, Scene};
use crate::{metadata, probe};

/// Reflected sunlight. Longer bands are thermal, and are left out.
const SOLAR_NM: RangeInclusive<f64> = 300.0..=2600.0;
/// 1972-01-01: the first Landsat flew that year.
const EARLIEST: Time = Time(63_072_000_000_000);
const CLOCK_SLACK: Duration = Duration::from_secs(24 * 3600);

/// What is known so far of one band of one file.
pub(crate) struct Channel {
    pub file: usize,
    /// From 1.
    pub band: usize,
    pub name: Option<String>,
    pub spectral: Option<Band>,
    pub good: bool,
    pub is_alpha: bool,
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub nodata: Vec<f64>,
}

/// What is known so far of a scene.
#[derive(Default)]
pub(crate) struct Draft {
    pub scene_id: String,
    /// Whether the id is just a file's name, which another day's scene may have too.
    pub id_needs_date: bool,
    pub time: Option<Time>,
    pub sensor: Option<String>,
    pub cloud_cover: Option<f64>,
    pub files: Vec<Opened>,
    pub channels: Vec<Channel>,
    pub masks: Vec<Mask>,
}

/// The user's word on a scene. A sidecar overrides the product; a mapping only fills its gaps.
pub(crate) struct Advice {
    pub sidecar: Hints,
    pub mapping: Hints,
    /// The stem of the sidecar's name, if the scene is a file.
    pub name: Option<String>,
    pub now: Time,
}

impl Draft {
    /// Adds a file of reflectance, and gives its channels as its own metadata has them.
    pub(crate) fn add_bands(&mut self, file: Opened) -> Result<&mut [Channel]> {
        let (index, first) = (self.files.len(), self.channels.len());
        let channels =
            metadata::channels(&file, index).map_err(|error| error.within(&file.label))?;
        let flags = file.raster.band(1)?.mask_flags();
        if flags.is_ok_and(|flags| flags.is_per_dataset() && !flags.is_alpha()) {
            self.masks.push(Mask { file: index, band: 0, kind: MaskKind::Clear });
        }
        self.channels.extend(channels);
        self.files.push(file);
        Ok(&mut self.channels[first..])
    }

    /// Adds a file whose first bands are masks.
    pub(crate) fn add_mask(&mut self, file: Opened, kind: MaskKind, bands: usize) {
        let bands = 1..=bands.min(file.raster.dataset.raster_count());
        self.masks.extend(bands.map(|band| Mask { file: self.files.len(), band, kind }));
        self.files.push(file);
    }

    pub(crate) fn finish(mut self, advice: &Advice) -> Result<Scene> {
        let Advice { sidecar, mapping, .. } = advice;
        let known = self.sensor.take().filter(|sensor| plain(sensor) != "unknown");
        self.sensor = sidecar.sensor.clone().or(known).or(mapping.sensor.clone()).map(sensor_name);
        self.assign_wavelengths(sidecar, mapping)?;
        for channel in &mut self.channels {
            // A mapping's offset goes with its scale, and not with one that the product states.
            let offset = mapping.offset.filter(|_| channel.scale.and(mapping.scale).is_none());
            channel.scale = sidecar.scale.or(channel.scale).or(mapping.scale);
            channel.offset = sidecar.offset.or(channel.offset).or(offset);
            channel.nodata.extend(sidecar.nodata);
        }
        probe::check(&self.files, &mut self.channels)?;
        let named = time_in_name(advice.name.as_deref().unwrap_or_default());
        let time = sidecar.time()?.or(self.time).or(mapping.time()?).or(named);
        let (Some(time), Some(layers)) = (time, self.layers()) else {
            return Err(self.incomplete(time, advice.name.as_deref()));
        };
        if time < EARLIEST || time > advice.now + CLOCK_SLACK {
            reject!("its time, {time}, is in the future or before 1972");
        }
        self.into_scene(time, layers)
    }

    /// Gives each channel a band where one can be known, and keeps the good optical ones.
    fn assign_wavelengths(&mut self, sidecar: &Hints, mapping: &Hints) -> Result<()> {
        let count = self.channels.len();
        let numbered = |(index, channel): (usize, &Channel)| {
            channel.spectral.is_some_and(|band| band == bands::measured(index as f64 + 1.0, None))
        };
        if self.channels.iter().enumerate().all(numbered) {
            self.channels.iter_mut().for_each(|channel| channel.spectral = None);
        }
        for &number in &sidecar.bad_bands {
            match self.channels.get_mut(number.wrapping_sub(1)) {
                Some(channel) => channel.good = false,
                None => reject!("`bad_bands` holds {number}, but the bands are 1 to {count}"),
            }
        }
        self.name_bands();
        let unknown =
            self.channels.iter().any(|channel| channel.good && channel.spectral.is_none());
        let given =
            sidecar.wavelengths.as_ref().or(mapping.wavelengths.as_ref().filter(|_| unknown));
        let alpha = usize::from(self.channels.last().is_some_and(|channel| channel.is_alpha));
        for (key, list) in [("wavelengths", given), ("fwhm", sidecar.fwhm.as_ref())] {
            if let Some(list) = list.filter(|list| ![count, count - alpha].contains(&list.len())) {
                reject!("`{key}` has {} values for {count} bands", list.len());
            }
        }
        for (index, channel) in self.channels.iter_mut().enumerate() {
            let fwhm = sidecar.fwhm.as_ref().and_then(|list| list.get(index)).copied();
            let known = fwhm.and(channel.spectral).map(|band| band.wavelength_nm.0);
            if let Some(centre) = given.and_then(|list| list.get(index)).copied().or(known) {
                channel.spectral = Some(bands::measured(centre, fwhm));
            }
            match channel.spectral.map(|band| band.wavelength_nm.0) {
                None if channel.is_alpha => {
                    let Channel { file, band, .. } = *channel;
                    self.masks.push(Mask { file, band, kind: MaskKind::Clear });
                    channel.good = false;
                }
                Some(nm) if nm > *SOLAR_NM.end() => channel.good = false,
                Some(nm) if channel.good && !SOLAR_NM.contains(&nm) => {
                    reject!("band {} is at {nm} nm, which is not reflected sunlight", index + 1);
                }
                _ => {}
            }
        }
        self.channels.retain(|channel| channel.good);
        if self.channels.is_empty() {
            reject!("it has no good band from {} to {} nm", SOLAR_NM.start(), SOLAR_NM.end());
        }
        Ok(())
    }

    /// Finds bands by their names, or by their order where the sensor fixes it.
    fn name_bands(&mut self) {
        let count = self.channels.len();
        let has = |code: &str| self.channels.iter().any(|band| band.name.as_deref() == Some(code));
        // Other sensors number their bands too, but from 1 and with no 8A.
        if self.sensor.is_none() && (has("B8A") || has("B08") && !has("B01")) {
            self.sensor = Some(bands::SENTINEL2.into());
        }
        let sensor = self.sensor.as_deref();
        let channels = self.channels.iter_mut().enumerate();
        for (index, channel) in channels.filter(|(_, channel)| channel.spectral.is_none()) {
            let name = channel.name.as_deref();
            let band_id = name.and_then(bands::sentinel2_id);
            if name.is_some_and(|name| plain(name) == "scl") {
                self.masks.push(Mask {
                    file: channel.file,
                    band: channel.band,
                    kind: MaskKind::Scl,
                });
                channel.good = false;
            } else if let (Some(bands::SENTINEL2), Some(band_id)) = (sensor, band_id) {
                channel.spectral = bands::sentinel2(band_id);
                channel.good &= channel.spectral.is_some();
                channel.nodata.push(0.0);
            } else if sensor == Some(bands::PLANETSCOPE) {
                channel.spectral = bands::planetscope(name, index, count);
            } else {
                channel.spectral = name.and_then(bands::named);
            }
        }
    }

    /// By rising wavelength, the first of each; `None` while a wavelength or scale is unknown.
    fn layers(&self) -> Option<Vec<(Band, Layer)>> {
        let layer = |channel: &Channel| {
            let nodata = channel.nodata.iter().copied().filter(|value| value.is_finite());
            let layer = Layer {
                file: channel.file,
                band: channel.band,
                scale: real(channel.scale?),
                offset: real(channel.offset.unwrap_or(0.0)),
                nodata: nodata.map(real).collect(),
            };
            Some((channel.spectral?, layer))
        };
        let mut layers = self.channels.iter().map(layer).collect::<Option<Vec<_>>>()?;
        layers.sort_by_key(|(band, _)| band.wavelength_nm);
        layers.dedup_by_key(|(band, _)| band.wavelength_nm);
        Some(layers)
    }

    /// Names all that is lacking at once, with the lines to add.
    fn incomplete(&self, time: Option<Time>, name: Option<&str>) -> SceneError {
        let lacks = |test: fn(&Channel) -> bool| self.channels.iter().any(test);
        let gaps = [
            (time.is_none(), "date", "time = \"YYYY-MM-DDThh:mm:ssZ\""),
            (lacks(|it| it.scale.is_none()), "scale to reflectance", "scale = ITS SCALE"),
            (lacks(|it| it.scale.or(it.offset).is_none()), "offset", "offset = ITS OFFSET"),
            (lacks(|it| it.spectral.is_none()), "wavelengths", "wavelengths = [NM OF EACH BAND]"),
        ];
        let (facts, lines): (Vec<_>, Vec<_>) =
            gaps.iter().filter(|gap| gap.0).map(|gap| (gap.1, format!("`{}`", gap.2))).unzip();
        let sidecar = name.map(|name| format!("to {name}{SIDECAR_SUFFIX} beside it, or "));
        SceneError::invalid(format!(
            "the scene states no {}; add {}, with the values that its provider gives, {}to the constants of a mapping \
             in farm.toml",
            facts.join(" and no "),
            lines.join(" and "),
            sidecar.unwrap_or_default(),
        ))
    }

    fn into_scene(self, time: Time, layers: Vec<(Band, Layer)>) -> Result<Scene> {
        let (bands, layers): (Vec<_>, Vec<Layer>) = layers.into_iter().unzip();
        let files = layers.iter().map(|layer| &self.files[layer.file]);
        let Some(finest) = files.min_by_key(|file| real(file.grid.pixel_area())) else {
            reject!("it has no band with data");
        };
        if let Some(other) = self.files.iter().find(|file| file.crs != finest.crs) {
            reject!("{} and {} are in different CRSs", finest.label, other.label);
        }
        let misplaced = |cause| SceneError::invalid(format!("it has no usable position: {cause}"));
        let projection = Projection::named(&finest.crs).map_err(misplaced)?;
        let date = time.to_utc().format("@%Y-%m-%d").to_string();
        Ok(Scene {
            scene_id: self.scene_id + if self.id_needs_date { &date } else { "" },
            time,
            sensor: self.sensor.unwrap_or_else(|| "unknown".into()),
            bands,
            bounds: finest.grid.bounds(&projection).map_err(misplaced)?,
            pixel_m: real(finest.grid.pixel_m(&projection).map_err(misplaced)?),
            crs: finest.crs.clone(),
            cloud_cover: self.cloud_cover.filter(|share| (0.0..=100.0).contains(share)).map(real),
            soil_mask: None,
            recipe: Recipe {
                grid: finest.grid,
                files: self.files.iter().map(|file| (file.source.clone(), file.grid)).collect(),
                layers,
                masks: self.masks,
            },
        })
    }
}

/// One name for all the satellites of a constellation.
pub(crate) fn sensor_name(name: String) -> String {
    match plain(&name) {
        known if known.starts_with("sentinel2") => bands::SENTINEL2.into(),
        known if known.starts_with("planetscope") => bands::PLANETSCOPE.into(),
        _ => name.trim().to_lowercase(),
    }
}
