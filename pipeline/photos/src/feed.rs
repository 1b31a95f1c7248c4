//! Photos: their section of the journal, and their feed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use soilflow_engine::Section;
use soilflow_engine::sources::{
    Bundle, Decoder, Failure, Feed, Files, Inline, InputFormat, Preview, Shape, Site,
    preview_numbers, preview_text, read_at_most,
};
use soilflow_records::{Digest, Format, Kind, LonLat, Shared, Time, real, record};
use soilflow_settings::Mapping;
use soilflow_store::Blobs;

/// How a photo's upright, small copy is stored.
pub(crate) const PIXELS: Format = Format { signature: "soilflow photo", version: 1 };

record! {
    /// What the graph knows of a photo.
    pub struct Photo {
        /// Its name.
        pub photo_id: String,
        /// When it was taken.
        pub time: Option<Time>,
        /// Where.
        pub place: Option<LonLat>,
        /// The stored file.
        pub original: Digest,
        /// Its stored pixels, upright and small.
        pub thumbnail: Digest,
        /// Whether it has no colour, which is much of what tells soils apart.
        pub is_grey: bool,
        /// What its file lacks.
        pub notes: Vec<String>,
    }
}

/// The claims about photos, by name and time. Two cameras may well use one name.
pub struct Photos;

impl Section for Photos {
    const NAME: &'static str = "photos";
    type Key = (String, Option<Time>);
    type Value = Shared<Photo>;

    fn kind(_: &Self::Key) -> Kind {
        Kind::Photos
    }
}

pub(crate) struct PhotoFeed;

/// Whether a file stands alone. A TIFF may be an orthomosaic, with other files beside it.
fn is_plain_photo(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    ["jpg", "jpeg", "png"].iter().any(|own| ending.eq_ignore_ascii_case(own))
}

impl Feed for PhotoFeed {
    type Section = Photos;

    fn format(&self) -> InputFormat {
        InputFormat::new(Kind::Photos, Shape::Bundle(Inline::File), "photo photos jpg jpeg png")
    }

    fn decode_files(
        &self,
        files: Files<(String, Option<Time>)>,
        site: &Site,
        decoder: &mut Decoder<Photos>,
    ) -> Result<(), Failure> {
        let context = decoder.context;
        let bytes = read_at_most(&files.bundle.main, soilflow_images::LARGEST_FILE)?;
        let mut found = soilflow_images::decode(&bytes, context.zone())?;
        context.mapping.map_or(Ok(()), |mapping| fill_in(&mut found, mapping))?;
        if found.time.take_if(|time| *time > context.now + Duration::from_hours(24)).is_some() {
            found.notes.push("its time lies in the future, and was not used".into());
        }
        let put = |bytes| {
            let stored = Blobs::photos(site.storage).put(bytes);
            stored.map_err(|error| Failure::Local(format!("cannot store the photo: {error:#}")))
        };
        let photo = Photo {
            photo_id: context.name.into(),
            time: found.time,
            place: found.place,
            original: put(bytes)?,
            thumbnail: put(PIXELS.write(&found.thumbnail))?,
            is_grey: found.is_grey,
            notes: found.notes,
        };
        decoder.add(1, (photo.photo_id.clone(), photo.time), None, Shared::new(photo));
        Ok(())
    }

    fn preview(&self, _: &(String, Option<Time>), photo: &Shared<Photo>, _: &Path) -> Vec<Preview> {
        vec![vec![
            ("photo_id", photo.photo_id.clone()),
            ("time", preview_text(photo.time)),
            ("lon", preview_numbers(photo.place.map(|place| place.lon))),
            ("lat", preview_numbers(photo.place.map(|place| place.lat))),
            ("notes", photo.notes.join("; ")),
        ]]
    }

    fn bundles(&self, files: Vec<PathBuf>) -> Vec<Bundle> {
        let (photos, layers): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|it| is_plain_photo(it));
        let photos = photos.into_iter().map(Bundle::single);
        soilflow_surveys::bundles(&layers).into_iter().chain(photos).collect()
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        soilflow_surveys::companions(path)
    }

    fn may_crash(&self, main: &Path) -> bool {
        !is_plain_photo(main)
    }
}

/// Gives a photo the mapping's time and place, where its file has none.
fn fill_in(photo: &mut soilflow_images::Photo, mapping: &Mapping) -> Result<(), String> {
    if let (None, Some(time)) = (photo.time, mapping.constant("time")) {
        photo.time = Some(time.parse()?);
        photo.notes.push("its time is the mapping's".into());
    }
    if photo.place.is_none() && mapping.constant("lon").or(mapping.constant("lat")).is_some() {
        let degrees = |name, most: f64| {
            let number = mapping.constant(name).and_then(|text| text.parse::<f64>().ok());
            let number = number.filter(|number| number.abs() <= most);
            number.map(real).ok_or("the mapping's lon and lat must both be degrees")
        };
        photo.place = Some(LonLat { lon: degrees("lon", 180.0)?, lat: degrees("lat", 90.0)? });
        photo.notes.push("its position is the mapping's".into());
    }
    Ok(())
}
