//! `soilflow export sampling-plan`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use soilflow_engine::{Farm, Stored};
use soilflow_records::{LonLat, TOPSOIL_FROM_CM, Time, counted, real};
use soilflow_sql::Param;
use soilflow_zoning::{
    FieldZones, LockZones, MOST_PLACES, PlanRequest, SamplingPlan, USUAL_CORES, USUAL_MARGIN_M,
};

use crate::console;

const ENDINGS: [&str; 3] = ["geojson", "csv", "gpx"];

#[derive(clap::Args)]
pub struct Export {
    /// How many places in all [default: 10 from a map, else one for each hectare and at least 20]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_PLACES as i64))]
    count: Option<u16>,
    /// Only this field. May be given several times
    #[arg(long, value_name = "NAME")]
    field: Vec<String>,
    /// The property whose map leads the plan, if it has a map and an alert rule
    #[arg(long, default_value = "pb")]
    property: String,
    /// Spreads the places over the fields even if there is a map, as for a new campaign
    #[arg(long, conflicts_with = "property")]
    spread: bool,
    /// Plans one composite sample in each zone, locks those zones, and writes a sheet for the lab
    #[arg(long, conflicts_with_all = ["property", "spread", "count"])]
    by_zone: bool,
    /// How many cores go into each composite
    #[arg(long, value_name = "N", requires = "by_zone", default_value_t = USUAL_CORES, value_parser = clap::value_parser!(u16).range(1..=100))]
    cores: u16,
    /// How far places keep from a field's edge, where it is wide enough
    #[arg(long, value_name = "METRES", default_value_t = USUAL_MARGIN_M)]
    edge: f64,
    /// Writes this name with .geojson, .csv and .gpx, and by zone with -lab.csv
    #[arg(long, value_name = "FILE", default_value = "sampling-plan")]
    out: PathBuf,
}

impl Export {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        let Export { count, field, property, spread, by_zone, cores, edge, out } = self;
        ensure!((0.0..=500.0).contains(&edge), "--edge must be from 0 to 500 metres, not {edge}");
        let has_format = out.extension().is_some_and(|ending| {
            ENDINGS.iter().chain(&["json"]).any(|known| ending.eq_ignore_ascii_case(known))
        });
        let stem = if has_format { out.with_extension("") } else { out };
        let property =
            soilflow_formats::property_named(&property).unwrap_or_else(|_| property.to_lowercase());
        let plan = if by_zone {
            plan_by_zone(farm, &field, cores, edge, &stem)?
        } else {
            let sampled = sampled(farm, &property)?;
            let map = (!spread).then_some((property.as_str(), sampled.as_slice()));
            let request =
                PlanRequest { count: count.map(usize::from), fields: &field, margin_m: edge, map };
            soilflow_zoning::sampling_plan(farm, &request)?
        };
        for (ending, content) in plan.files()? {
            super::write(&stem.with_added_extension(ending), content)?;
        }

        plan.warnings.iter().for_each(|warning| console::warn(warning));
        console::say(&match (plan.map_unit.is_some(), spread) {
            _ if by_zone => "Mix the cores that share a sample_id into one bag.".into(),
            (true, _) => format!("The places are where the map of {property} is least sure."),
            (false, true) => "The places are spread over the fields and their zones.".into(),
            (false, false) => format!(
                "The places are spread over the fields and their zones, as there is no map of \
                 {property} with an alert rule."
            ),
        });
        let [geojson, csv, gpx] = ENDINGS.map(|ending| stem.with_added_extension(ending));
        let steps = plan.samples.windows(2);
        let walk_m =
            steps.fold(0.0, |sum, step| sum + step[0].cell.place.distance_m(step[1].cell.place));
        console::say(&format!(
            "Wrote {}, in the order of a walk of {:.1} km, to {}, {} and {}.",
            counted(plan.samples.len(), "place"),
            walk_m / 1000.0,
            geojson.display(),
            csv.display(),
            gpx.display()
        ));
        Ok(())
    }
}

/// Locks the zones, so that they are still the same when the results come, and writes the lab's sheet.
fn plan_by_zone(
    farm: &Farm,
    names: &[String],
    cores: u16,
    margin_m: f64,
    stem: &Path,
) -> Result<SamplingPlan> {
    let mut fields = FieldZones::load(&Stored::open(farm)?, names)?;
    let unlocked = fields.iter().filter(|field| field.lock.is_none());
    let locks = Vec::from_iter(unlocked.filter_map(|field| field.lock_on(None)));
    if !locks.is_empty() {
        super::submit(farm, &LockZones { locks, with_samples: false })?;
        fields = FieldZones::load(&Stored::open(farm)?, names)?;
    }
    let plan = soilflow_zoning::composite_plan(&fields, cores.into(), margin_m)?;
    let mut path = stem.as_os_str().to_owned();
    path.push("-lab.csv");
    let (path, sheet) = (PathBuf::from(path), plan.lab_sheet(Time::now()));
    ensure!(
        std::fs::read(&path).ok().is_none_or(|old| old == sheet),
        "{} exists, and may hold results; remove it, or choose another name with --out",
        path.display()
    );
    super::write(&path, sheet)?;
    console::say(&format!(
        "Wrote the lab's sheet of {} to {}. Check its date and add the depth. With the results in it, it goes into inbox/samples.",
        counted(plan.composites.len(), "sample"),
        path.display()
    ));
    Ok(plan)
}

/// The places that have a topsoil result for a property.
fn sampled(farm: &Farm, property: &str) -> Result<Vec<LonLat>> {
    let query = "SELECT lon, lat FROM samples WHERE lon IS NOT NULL AND property = $1 AND coalesce(depth_from_cm, 0) <= $2 ORDER BY 1, 2";
    let params = vec![Param::Text(property.into()), Param::Number(TOPSOIL_FROM_CM)];
    let storage = farm.storage()?;
    let engine = super::sql(farm, None)?;
    let mut rows = storage.block_on(engine.rows(query, params))?;
    let mut places = Vec::new();
    while let Some(batch) = storage.block_on(rows.next()).transpose()? {
        let degrees = |column: usize, row| {
            real(batch.column(column).as_primitive::<Float64Type>().value(row))
        };
        places.extend(
            (0..batch.num_rows()).map(|row| LonLat { lon: degrees(0, row), lat: degrees(1, row) }),
        );
    }
    Ok(places)
}
