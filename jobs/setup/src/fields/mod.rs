//! The farm's fields.

mod file;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use geo::{LineString, Polygon};
use serde::Serialize;
use soilflow_places::{PLANTED, planted};
use soilflow_records::{Day, Field, LonLat};
use soilflow_settings::Settings;
use toml_edit::{Item, Key, Value};

use crate::settings_file::{At, SettingsFile, overwrite};
use crate::{Conflict, Editor, Version, check_name, files, is_same_name};
use file::Boundaries;

/// What a person says of a field.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldDetails {
    /// Unique on the farm.
    pub name: String,
    /// What grows on it.
    pub crop: Option<String>,
    /// When that was planted.
    pub planted: Option<Day>,
    /// The texture class of its soil.
    pub texture: Option<String>,
}

impl FieldDetails {
    /// What the fields file says, unless `[water.fields]` overrules it.
    pub fn of(field: &Field, settings: &Settings) -> FieldDetails {
        let own = settings.water.field(&field.field_id);
        FieldDetails {
            name: field.field_id.to_string(),
            crop: own.crop.or(field.crop.clone()),
            planted: own.planted.or(planted(field).ok().flatten()),
            texture: field.texture.clone(),
        }
    }

    /// The version of a field.
    pub fn version(field: &Field, settings: &Settings) -> Version {
        Version::of(&(&*field.boundary, FieldDetails::of(field, settings)))
    }
}

fn outlined(name: &str, corners: &[LonLat]) -> Result<Field> {
    ensure!(corners.len() >= 3, "a field needs at least three corners");
    let ring = LineString::from_iter(corners.iter().map(|corner| corner.point()));
    Ok(Field::new(name, Polygon::new(ring, Vec::new()).into()))
}

impl Boundaries<'_> {
    fn index_of(&self, name: &str) -> Option<usize> {
        let exact = self.fields.iter().position(|(own, _)| *own.field_id == *name);
        exact.or_else(|| self.fields.iter().position(|(own, _)| is_same_name(&own.field_id, name)))
    }

    fn seen(&self, name: &str, seen: &Version, settings: &Settings) -> Result<usize> {
        let what = format!("The field {name:?}");
        let Some(index) = self.index_of(name) else { bail!(Conflict(what)) };
        seen.check(&FieldDetails::version(&self.fields[index].0, settings), &what)?;
        Ok(index)
    }

    /// Gives a field another's outline. Its first feature keeps its properties, and the rest go.
    fn reshape(&mut self, index: usize, like: &Field) -> Result<()> {
        let features = self.fields[index].1.clone();
        let (first, rest) = features.split_first().context("the field has no feature")?;
        self.collection.set_outline(*first, like)?;
        self.remove_features(rest);
        Ok(())
    }
}

impl Editor {
    /// Adds a field by its corners, and gives it as it is read.
    pub fn draw_field(&self, name: &str, corners: &[LonLat]) -> Result<Field> {
        let (field, mut read) = (outlined(check_name(name)?, corners)?, Vec::new());
        files::change(&self.farm, || {
            let mut file = Boundaries::open(self)?;
            let name = &field.field_id;
            ensure!(file.index_of(name).is_none(), "another field is named {name:?}");
            file.add(field.clone());
            let steps;
            (steps, read) = file.finish()?;
            Ok(steps)
        })?;
        Ok(read.into_iter().find(|own| own.field_id == field.field_id).unwrap_or(field))
    }

    /// Adds the fields of an upload. Gives how many, and each that was left out with its cause.
    pub fn import_fields(&self, upload: &str, may_reshape: bool) -> Result<(usize, Vec<String>)> {
        let mut by_stem: BTreeMap<_, Vec<PathBuf>> = BTreeMap::new();
        for path in self.uploaded(upload)? {
            by_stem
                .entry(path.file_stem().map(|own| own.to_ascii_lowercase()))
                .or_default()
                .push(path);
        }
        let (mut fields, mut left_out) = (Vec::<Field>::new(), Vec::new());
        for parts in by_stem.values() {
            let name = parts.iter().map(|part| files::name(part)).collect::<Vec<_>>().join(", ");
            let has = |ending: &str| {
                parts
                    .iter()
                    .any(|own| own.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending)))
            };
            ensure!(
                !has("shp") || (has("shx") && has("dbf")),
                "{name} is only part of a Shapefile. Choose its .shp, .shx, .dbf and .prj together"
            );
            let read = file::read_apart(&self.farm, parts)
                .with_context(|| format!("cannot read {name}"))?;
            if read.name.is_empty() {
                left_out.push(format!("{name}, which holds no boundaries in GeoJSON, KML, KMZ, GeoPackage or a Shapefile"));
            }
            fields.extend(read.fields);
            left_out.extend(read.unusable.iter().map(|(name, cause)| format!("{name:?}: {cause}")));
        }
        ensure!(!fields.is_empty(), "no field was added. Left out {}", left_out.join("; "));
        files::change(&self.farm, || {
            let mut file = Boundaries::open(self)?;
            for (number, field) in fields.iter().enumerate() {
                let name = &field.field_id;
                let is_repeat =
                    fields[..number].iter().any(|own| is_same_name(&own.field_id, name));
                ensure!(
                    !is_repeat,
                    "two of these fields are named {name:?}. Upload one file at a time"
                );
                match file.index_of(name) {
                    None => file.add(field.clone()),
                    Some(index) if may_reshape => file.reshape(index, field)?,
                    Some(_) => bail!(
                        "the farm has a field {name:?} already. Rename that one first, or choose \
                         to replace its outline"
                    ),
                }
            }
            Ok(file.finish()?.0)
        })?;
        self.discard(upload);
        Ok((fields.len(), left_out))
    }

    /// Changes what is said of a field. A new name also goes into `farm.toml` and the irrigation log.
    pub fn change_field(&self, name: &str, seen: &Version, new: &FieldDetails) -> Result<()> {
        files::change(&self.farm, || {
            let (mut file, mut settings) = (Boundaries::open(self)?, SettingsFile::open(self)?);
            let index = file.seen(name, seen, &settings.settings)?;
            let field = file.fields[index].0.clone();
            let (old, own) =
                (FieldDetails::of(&field, &settings.settings), settings.settings.water.field(name));
            let mut names = settings.settings.water.fields.keys();
            let section = names.find(|own| is_same_name(own, name)).cloned().unwrap_or_default();
            let section = [At::Key("water"), At::Key("fields"), At::Key(&section)];
            if new.crop != old.crop {
                file.set_property(index, "crop", new.crop.as_deref())?;
                if own.crop.is_some() {
                    settings.set(&section, "crop", new.crop.as_ref().map(Value::from))?;
                }
            }
            if new.planted != old.planted {
                let date = new.planted.map(|day| day.start().to_utc().format("%F").to_string());
                // A Shapefile cuts an attribute's name to ten letters.
                let is_date = |key: &&String| {
                    PLANTED.iter().any(|own| own == key || own.get(..10) == Some(key))
                };
                let keys: Vec<_> =
                    field.attributes.keys().filter(is_date).map(String::as_str).collect();
                for key in if keys.is_empty() { &PLANTED[..1] } else { &keys[..] } {
                    file.set_property(index, key, date.as_deref())?;
                }
                if own.planted.is_some() {
                    settings.set(&section, "planted", date.map(Value::from))?;
                }
            }
            if new.texture != old.texture {
                file.set_property(index, "texture", new.texture.as_deref())?;
            }
            if new.name != old.name {
                let new = check_name(&new.name)?;
                let is_free = file.index_of(new).is_none_or(|other| other == index);
                ensure!(is_free, "another field is named {new:?}");
                file.set_property(index, "field_id", Some(new))?;
                if field.attribute("name") == Some(name) {
                    file.set_property(index, "name", Some(new))?;
                }
                file.fields[index].0.field_id = new.into();
                rename(&mut settings, name, new)?;
            }
            let mut steps = file.finish()?.0;
            steps.push(settings.finish()?);
            Ok(steps)
        })?;
        if new.name == name { Ok(()) } else { self.rename_in_log(name, new.name.trim()) }
    }

    /// Gives a field new corners, or with none removes it.
    pub fn reshape_field(
        &self,
        name: &str,
        seen: &Version,
        corners: Option<&[LonLat]>,
    ) -> Result<()> {
        files::change(&self.farm, || {
            let mut file = Boundaries::open(self)?;
            let index = file.seen(name, seen, &self.settings()?)?;
            match corners {
                Some(corners) => file.reshape(index, &outlined(name, corners)?)?,
                None => file.remove_features(&file.fields[index].1.clone()),
            }
            Ok(file.finish()?.0)
        })
    }
}

/// Gives a field its new name wherever the settings have the old one.
fn rename(file: &mut SettingsFile, old: &str, new: &str) -> Result<()> {
    let replace = |value: &mut Value| {
        if value.as_str().is_some_and(|own| is_same_name(own, old)) {
            overwrite(value, new.into());
        }
    };
    let (fields, constant) = ([At::Key("fields")], ["constants", "field_id"].map(At::Key));
    for (list, key) in
        [("alerts", &fields[..]), ("recommendations", &fields), ("mappings", &constant)]
    {
        for index in 0..file.entries(&[At::Key(list)])?.len() {
            file.edit(&[&[At::Key(list), At::Index(index)], key].concat(), |item| match item {
                Item::Value(Value::Array(names)) => names.iter_mut().for_each(replace),
                other => other.as_value_mut().into_iter().for_each(replace),
            })?;
        }
    }
    for section in ["water", "zones"].map(At::Key) {
        file.edit(&[section, At::Key("fields")], |item| {
            let Some(fields) = item.as_table_like_mut() else { return };
            let name = fields.iter().map(|(name, _)| name).find(|name| is_same_name(name, old));
            let Some(key) = name.and_then(|name| fields.key(name)).cloned() else { return };
            let own = fields.remove(key.get()).unwrap_or_default();
            fields
                .entry_format(&Key::new(new).with_leaf_decor(key.leaf_decor().clone()))
                .or_insert(own);
        })?;
    }
    Ok(())
}
