//! The fields file while it is edited. One that is not GeoJSON in degrees is turned into that.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use soilflow_engine::{Farm, FarmFile, FieldsFile};
use soilflow_records::{Field, Time};

use crate::files::{self, Original, Step};
use crate::geojson::{self, Collection};
use crate::text::{self, Spelling};
use crate::{Editor, check_not_lost};

const GEOJSON: &str = "fields.geojson";
/// In the farm's folder. A fields file that is turned into GeoJSON is kept below it.
const ORIGINALS: &str = "originals";
/// The property by which a copy's features show which field each is read as.
const MARK: &str = "soilflow_feature";

/// A field, with the indices of its features.
pub type Located = (Field, Vec<usize>);

pub struct Boundaries<'a> {
    farm: &'a Farm,
    original: Original,
    spelling: Spelling,
    /// The files that the GeoJSON stands in for.
    retired: Vec<Original>,
    /// How many fields could not be used before any change.
    unusable: usize,
    pub collection: Collection,
    /// What it is to give.
    pub fields: Vec<Located>,
}

/// Reads files as a farm's fields file, each by its ending, in a folder that holds nothing else.
pub fn read_apart(farm: &Farm, files: &[PathBuf]) -> Result<FieldsFile> {
    let folder = tempfile::tempdir()?;
    for file in files {
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        std::fs::copy(file, folder.path().join("fields").with_extension(ending))?;
    }
    Farm::at(folder.path(), farm.registry())?.read_fields()
}

fn read_text(farm: &Farm, text: &str) -> Result<FieldsFile> {
    let file = tempfile::Builder::new().suffix(".geojson").tempfile()?;
    std::fs::write(&file, text)?;
    read_apart(farm, &[file.path().into()])
}

fn editable(original: &Original) -> Option<(Collection, Spelling)> {
    let (text, spelling) = text::decode(original.bytes(), encoding_rs::UTF_8);
    let text = if text.trim().is_empty() { geojson::EMPTY } else { &text };
    Some((Collection::parse(text)?, spelling))
}

impl Boundaries<'_> {
    pub fn open(Editor { farm, in_force }: &Editor) -> Result<Boundaries<'_>> {
        let all = farm.field_files().into_iter().map(Original::read).collect::<Result<Vec<_>>>()?;
        let is_plain = all.iter().all(|own| files::name(&own.path) == GEOJSON);
        let mended = "the fields file must be mended first";
        let in_use =
            if is_plain { String::new() } else { farm.read_fields().context(mended)?.name };
        let in_use =
            Original::read(farm.root().join(if in_use.is_empty() { GEOJSON } else { &in_use }))?;
        let (original, retired, (collection, spelling)) = match editable(&in_use) {
            Some(parts) => (in_use, Vec::new(), parts),
            None => {
                let read = farm.read_fields().context(mended)?;
                if let Some((name, cause)) = read.unusable.first() {
                    bail!("{mended}: field {name:?}: {cause}");
                }
                let mut collection = Collection::parse(geojson::EMPTY).context("not GeoJSON")?;
                read.fields.iter().for_each(|field| collection.push(field));
                let parts = (collection, text::decode(&[], encoding_rs::UTF_8).1);
                (Original::read(farm.root().join(GEOJSON))?, all, parts)
            }
        };
        let is_empty = collection.features.is_empty();
        check_not_lost(FarmFile::Fields, is_empty, in_force.fields.is_empty())?;
        let (fields, unusable) = locate(farm, &collection).context(mended)?;
        Ok(Boundaries { farm, original, spelling, retired, unusable, collection, fields })
    }

    pub fn add(&mut self, field: Field) {
        self.collection.push(&field);
        self.fields.push((field, vec![self.collection.features.len() - 1]));
    }

    pub fn remove_features(&mut self, gone: &[usize]) {
        let mut index = 0..;
        self.collection.features.retain(|_| index.next().is_some_and(|own| !gone.contains(&own)));
        for (_, features) in &mut self.fields {
            features.retain(|own| !gone.contains(own));
            for own in features {
                *own -= gone.iter().filter(|other| **other < *own).count();
            }
        }
        self.fields.retain(|(_, features)| !features.is_empty());
    }

    /// Sets a property of each feature of the field at an index.
    pub fn set_property(&mut self, field: usize, key: &str, value: Option<&str>) -> Result<()> {
        let mut features = self.fields[field].1.iter();
        features.try_for_each(|feature| self.collection.set_property(*feature, key, value))
    }

    /// The steps that save it, and the fields that it then gives.
    pub fn finish(mut self) -> Result<(Vec<Step>, Vec<Field>)> {
        let fields = self.check().or_else(|_| {
            // A field that is named by its place in the file, or by its neighbours, keeps that name.
            for index in 0..self.fields.len() {
                let name = Arc::clone(&self.fields[index].0.field_id);
                self.set_property(index, "field_id", Some(&name))?;
            }
            self.check()
        })?;
        let kept =
            Path::new(ORIGINALS).join(Time::now().to_utc().format("%FT%H-%M-%S").to_string());
        let mut steps = Vec::new();
        for old in &self.retired {
            let copy = self.farm.root().join(&kept).join(files::name(&old.path));
            steps.push(Original::read(copy)?.replace(old.bytes().into()));
        }
        self.retired.retain(|old| old.path != self.original.path);
        steps.push(self.original.replace(self.spelling.encode(&self.collection.text())?));
        steps.extend(self.retired.into_iter().map(Original::remove));
        Ok((steps, fields))
    }

    fn check(&self) -> Result<Vec<Field>> {
        let read = read_text(self.farm, &self.collection.text())?;
        let is_wanted = |name: &String| self.fields.iter().any(|(own, _)| *own.field_id == **name);
        if let Some((name, cause)) = read.unusable.iter().find(|(name, _)| is_wanted(name)) {
            bail!("the field {name:?} cannot be used: {cause}");
        }
        let mut wanted: Vec<_> = self.fields.iter().map(|(own, _)| &own.field_id).collect();
        let mut found: Vec<_> = read.fields.iter().map(|own| &own.field_id).collect();
        wanted.sort();
        found.sort();
        ensure!(
            wanted == found && read.unusable.len() <= self.unusable,
            "the fields file would not be read back as this was meant, so nothing was saved"
        );
        Ok(read.fields)
    }
}

/// Each usable field with its features, and how many others there are.
fn locate(farm: &Farm, collection: &Collection) -> Result<(Vec<Located>, usize)> {
    if collection.features.is_empty() {
        return Ok((Vec::new(), 0));
    }
    let mut marked = collection.clone();
    for index in 0..marked.features.len() {
        marked.set_property(index, MARK, Some(&index.to_string()))?;
    }
    let read = read_text(farm, &marked.text())?;
    let unmark = |mut field: Field| {
        let attributes: &mut BTreeMap<_, _> = Arc::make_mut(&mut field.attributes);
        let marks = attributes.remove(MARK).unwrap_or_default();
        (field, marks.split(" | ").filter_map(|mark| mark.parse().ok()).collect())
    };
    Ok((read.fields.into_iter().map(unmark).collect(), read.unusable.len()))
}
