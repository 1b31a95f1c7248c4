//! A farm's stored zones, for commands to judge, lock and export.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use soilflow_engine::{Farm, FarmFile, Stored, Task};
use soilflow_records::{Field, Kind, Shared, ZoneRecipe, winner};
use soilflow_settings::Settings;
use soilflow_store::Blobs;
use soilflow_surveys::{SurveyLayer, ZonedField};

use crate::locks::serving;
use crate::{
    DivideField, FitLockedZones, GridSpec, Layers, Lock, Stack, ZoneHistory, ZoneMap, Zoned, Zoning,
};

const NO_ZONES: &str = "no field has zones yet. They need a boundary, a survey layer or scene that covers it, and a `soilflow run`; the tables models and rejects say what failed";

/// One field as the last run left it, with its zones if it has any.
pub struct FieldZones {
    /// The field.
    pub field: Field,
    /// Its lock.
    pub lock: Option<Lock>,
    zoned: Option<Shared<Zoned>>,
    /// The zones that its data gives.
    divided: Option<Shared<Zoned>>,
    blobs: Blobs,
}

/// Those of some things that have these ids, in any letter case if none is spelt the same. With no
/// names, all of them. The error is a name that none has.
pub(crate) fn named<'a, 'n, T>(
    all: &'a [T],
    id: impl Fn(&T) -> &str,
    names: &'n [String],
) -> Result<Vec<&'a T>, &'n str> {
    let mut is_meant = vec![names.is_empty(); all.len()];
    for name in names {
        let alike = (0..all.len()).filter(|at| id(&all[*at]).to_lowercase() == name.to_lowercase());
        is_meant[alike.min_by_key(|at| id(&all[*at]) != name).ok_or(name.as_str())?] = true;
    }
    Ok(all.iter().zip(is_meant).filter_map(|(it, is_meant)| is_meant.then_some(it)).collect())
}

fn by_field<T: Task<Outcome = Shared<Zoned>>>(
    stored: &Stored,
) -> Result<BTreeMap<Arc<str>, Shared<Zoned>>> {
    Ok(stored.outcomes::<T>()?.into_iter().map(|it| (it.order.field_id.clone(), it)).collect())
}

impl FieldZones {
    /// The fields with these names, or with none all of them, in the order of their names.
    pub fn load(stored: &Stored, names: &[String]) -> Result<Vec<FieldZones>> {
        let mut fields: Vec<Field> = stored.state.get(FarmFile::Fields.name())?.unwrap_or_default();
        fields.sort_by(|a, b| a.field_id.cmp(&b.field_id));
        let meant = named(&fields, |field| &field.field_id, names).map_err(|name| {
            let known = Vec::from_iter(fields.iter().map(|field| &*field.field_id)).join(", ");
            anyhow!("there is no field {name:?}; at its last run the farm had: {known}")
        })?;
        let (divided, fitted) =
            (by_field::<DivideField>(stored)?, by_field::<FitLockedZones>(stored)?);
        let histories = ZoneHistory::stored(&stored.state)?;
        let own = |field: &Field| {
            let lock = histories.get(&*field.field_id).and_then(|history| history.lock.clone());
            let divided = divided.get(&field.field_id);
            let zoned = serving(lock.as_ref(), fitted.get(&field.field_id), divided).cloned();
            FieldZones {
                field: field.clone(),
                lock,
                zoned,
                divided: divided.cloned(),
                blobs: stored.blobs.clone(),
            }
        };
        Ok(meant.into_iter().map(own).collect())
    }

    /// Those of the named fields that have zones, and a sentence on the others. It is an error if
    /// none has any.
    pub fn zoned(farm: &Farm, names: &[String]) -> Result<(Vec<FieldZones>, Option<String>)> {
        let all = FieldZones::load(&Stored::open(farm)?, names)?;
        let (zoned, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.zoned.is_some());
        let others = Vec::from_iter(others.iter().map(FieldZones::field_id)).join(", ");
        let need = "Each needs a survey layer or a scene that covers it, or `soilflow zones lock --from FILE`";
        ensure!(
            names.is_empty() || others.is_empty(),
            "these fields have no zones: {others}. {need}"
        );
        ensure!(!zoned.is_empty(), NO_ZONES);
        let warning = format!("These fields have no zones, and are left out: {others}. {need}.");
        Ok((zoned, (!others.is_empty()).then_some(warning)))
    }

    /// The field's name.
    pub fn field_id(&self) -> &str {
        &self.field.field_id
    }

    /// The outlines of its zones.
    pub fn zones(&self) -> Option<ZoneMap> {
        self.zoned.as_deref().map(ZoneMap::of)
    }

    /// A lock on some zones, or else on those that it has. Whatever its data gives now is declined.
    pub fn lock_on(&self, zones: Option<ZoneMap>) -> Option<(Arc<str>, Lock)> {
        let locked = self.lock.as_ref().map(|lock| lock.zones.clone());
        let zones = zones.map(Shared::new).or(locked).or_else(|| self.zones().map(Shared::new))?;
        let declined = self.divided.as_ref().filter(|it| it.zoning_id() != zones.zoning_id);
        let declined = declined.map(|zoned| Shared::new(ZoneMap::of(zoned)));
        Some((self.field.field_id.clone(), Lock { zones, declined }))
    }

    /// The features that its zones were made from, and the settings.
    pub fn stack(&self) -> Result<(Stack, &ZoneRecipe)> {
        let order = &self.zoned.as_ref().context(NO_ZONES)?.order;
        Ok((order.stack(&self.blobs)?, &order.recipe))
    }

    /// What the export writers take, without rates. A field without zones is all zone 0.
    pub fn for_export(&self, farm: &Farm, settings: &Settings) -> Result<ZonedField> {
        let field = if let Some(zoned) = &self.zoned {
            let zoning = Zoning::from_bytes(&self.blobs.get(zoned.blob)?)?;
            zoning.within((*zoned.order.ground.boundary).clone()).for_export(&zoned.zones)?
        } else {
            ensure!(
                self.lock.is_none(),
                "its locked zones are not ready; see the table problems, or try again after a run"
            );
            let cell_m = settings.zones.recipe(self.field_id()).cell_side_m();
            let ground = GridSpec { boundary: self.field.boundary.clone(), cell_m };
            Zoning::blank(self.field_id(), &Stack::new(&ground, std::iter::empty())?)
                .for_export(&[])?
        };
        let own =
            |keys: &[&str]| keys.iter().find_map(|key| self.field.attribute(key)).map(String::from);
        let farm = own(&["farm", "farm_name"]).unwrap_or_else(|| farm.name(settings));
        let client = own(&["client", "client_name", "grower"]).or_else(|| settings.client.clone());
        Ok(ZonedField { client: client.unwrap_or_else(|| farm.clone()), farm, ..field })
    }
}

/// The yield maps that a farm has taken in, and the folder that they are kept in.
pub fn yield_maps(farm: &Farm) -> Result<(Vec<SurveyLayer>, PathBuf)> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for claim in Stored::open(farm)?.claims::<Layers>()? {
        by_id.entry(claim.key.clone()).or_default().push(claim);
    }
    let layers = by_id.values().filter_map(winner).filter(|layer| layer.kind == Kind::Yield);
    Ok((layers.map(|layer| SurveyLayer::clone(layer)).collect(), farm.layers()))
}
