//! Zones with their rates, as the export writers take them, and one field's files to download.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use soilflow_engine::{Farm, Stored};
use soilflow_records::Time;
use soilflow_sql::{Engine, Format};
use soilflow_surveys::{
    Prescription, ZoneRate, ZonedField, export_prescription, export_zones, zipped,
};
use soilflow_tables::Table;
use soilflow_zoning::{FieldZones, USUAL_CORES, USUAL_MARGIN_M, composite_plan};

use crate::Rate;

/// Which rates to export. An empty list means all.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// The fields, by name.
    pub fields: &'a [String],
    /// The recommendations, by name.
    pub recommendations: &'a [String],
}

/// What a field's page offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Download {
    /// A task with all its products, in a zip.
    Isoxml,
    /// A Shapefile for each product, in a zip.
    Shapefile,
    /// Its rates, as a sheet to change.
    RateSheet,
    /// Its zones as GeoJSON.
    Zones,
    /// The cores in each of its locked zones and the sheet for the lab, in a zip.
    SamplingPlan,
}

fn stored_rates(stored: &Stored) -> Result<Vec<Rate>> {
    let (engine, mut json) =
        (Engine::new(&stored.storage, vec![Rate::layout()], None)?, Vec::new());
    engine.print("SELECT * FROM rates", Format::Json, &mut json)?;
    Ok(serde_json::from_slice(&json)?)
}

/// The fields that have zones or a rate, and a sentence on those that have neither.
pub fn rated_fields(farm: &Farm, wanted: Selection) -> Result<(Vec<ZonedField>, Option<String>)> {
    let stored = Stored::open(farm)?;
    let mut rates = stored_rates(&stored)?;
    let is_named = |rate: &Rate, name: &String| rate.name.to_lowercase() == name.to_lowercase();
    for name in wanted.recommendations {
        ensure!(
            rates.iter().any(|rate| is_named(rate, name)),
            "the table rates has no recommendation {name:?}; see [[recommendations]] in farm.toml"
        );
    }
    let names = wanted.recommendations;
    rates.retain(|rate| names.is_empty() || names.iter().any(|name| is_named(rate, name)));

    let (settings, mut fields, mut left_out) = (farm.settings()?, Vec::new(), Vec::new());
    for own in FieldZones::load(&stored, wanted.fields)? {
        let (field_id, zoning_id) = (own.field_id(), own.zones().map(|zones| zones.zoning_id));
        let rates = Vec::from_iter(rates.iter().filter(|rate| *rate.field_id == *field_id));
        if zoning_id.is_none() && rates.iter().all(|rate| rate.rate.is_none()) {
            left_out.push(field_id.to_string());
            continue;
        }
        ensure!(
            rates.iter().all(|rate| rate.zoning_id == zoning_id),
            "the zones of field {field_id:?} have just changed, and its rates have yet to follow; try again after a run"
        );
        let zone_rate = |row: &Rate| ZoneRate {
            zone: row.zone,
            name: row.name.clone(),
            product: row.product.clone(),
            unit: row.unit.clone(),
            rate: row.rate.map(|rate| rate.0).ok_or_else(|| row.reason.clone().unwrap_or_default()),
            cell_rates: row.cell_rates.as_ref().map(|path| farm.root().join(path)),
        };
        let field =
            own.for_export(farm, &settings).with_context(|| format!("field {field_id:?}"))?;
        fields.push(ZonedField { rates: rates.into_iter().map(zone_rate).collect(), ..field });
    }
    let need =
        "Each needs a survey layer or a scene that covers it, or `soilflow zones lock --from FILE`";
    let names = left_out.join(", ");
    ensure!(!fields.is_empty(), "no field has zones or a rate yet. {need}, and a `soilflow run`");
    let warning = format!("These fields have no zones, and are left out: {names}. {need}.");
    Ok((fields, (!names.is_empty()).then_some(warning)))
}

/// One of a field's files, with a name for it that has none of the user's text.
pub fn download(farm: &Farm, field_id: &str, what: Download) -> Result<(&'static str, Vec<u8>)> {
    let (fields, folder) = ([field_id.to_string()], tempfile::tempdir()?);
    let rated =
        || anyhow::Ok(rated_fields(farm, Selection { fields: &fields, ..Selection::default() })?.0);
    let prescribe = |name: &str| {
        let fields = rated()?;
        let (prescriptions, _) = Prescription::recommended(&fields, false)?;
        anyhow::Ok(export_prescription(&prescriptions, &folder.path().join(name))?)
    };
    let only = |files: Vec<PathBuf>| anyhow::Ok(std::fs::read(&files[0])?);
    let zones =
        |name| anyhow::Ok((name, only(export_zones(&rated()?, &folder.path().join(name))?)?));
    match what {
        Download::Isoxml => Ok(("TASKDATA.zip", only(prescribe("task.zip")?)?)),
        Download::Shapefile => {
            let files = prescribe("rates.shp")?.into_iter().map(|path| named(&path));
            Ok(("rates-shapefile.zip", zipped(files.collect::<Result<Vec<_>>>()?)?))
        }
        Download::RateSheet => zones("rates.csv"),
        Download::Zones => zones("zones.geojson"),
        Download::SamplingPlan => {
            let fields = FieldZones::load(&Stored::open(farm)?, &fields)?;
            let plan = composite_plan(&fields, USUAL_CORES.into(), USUAL_MARGIN_M)?;
            let files =
                plan.files()?.map(|(ending, bytes)| (format!("sampling-plan.{ending}"), bytes));
            let sheet = ("sampling-plan-lab.csv".into(), plan.lab_sheet(Time::now()));
            Ok(("sampling-plan.zip", zipped(files.into_iter().chain([sheet]))?))
        }
    }
}

fn named(path: &Path) -> Result<(String, Vec<u8>)> {
    Ok((path.file_name().unwrap_or_default().to_string_lossy().into(), std::fs::read(path)?))
}
