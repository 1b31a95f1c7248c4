//! `soilflow zones lock` and `soilflow zones unlock`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use soilflow_engine::{Farm, Stored};
use soilflow_records::Kind;
use soilflow_zoning::{FieldZones, Lock, LockZones, UnlockZones, own_zones};

use crate::console;

/// Unless it is named, a field takes polygons as its zones only if they cover this share of it.
const LEAST_COVERED: f64 = 0.5;

#[derive(clap::Subcommand)]
pub enum Zones {
    /// Keep zones as they are, whatever data comes. With --from, take your own polygons as the zones
    Lock(LockArgs),
    /// Let zones follow the layers and scenes again
    Unlock {
        /// Only this field. May be given several times
        #[arg(long, value_name = "NAME")]
        field: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct LockArgs {
    /// Only this field. May be given several times
    #[arg(long, value_name = "NAME")]
    field: Vec<String>,
    /// A GeoJSON file, Shapefile or GeoPackage with the zones' polygons
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// That file's column with the zones' numbers or names
    #[arg(long, requires = "from", default_value = "zone")]
    column: String,
    /// The fields' newest results by zone were taken in these zones
    #[arg(long)]
    with_samples: bool,
}

impl Zones {
    pub fn execute(self, farm: &Farm) -> Result<()> {
        match self {
            Zones::Unlock { field } => super::submit(farm, &UnlockZones(field)),
            Zones::Lock(args) => {
                let locks = match &args.from {
                    Some(path) => {
                        args.drawn(farm, path).with_context(|| path.display().to_string())?
                    }
                    None => {
                        let (fields, left_out) = FieldZones::zoned(farm, &args.field)?;
                        left_out.iter().for_each(|warning| console::warn(warning));
                        fields.iter().filter_map(|field| field.lock_on(None)).collect()
                    }
                };
                super::submit(farm, &LockZones { locks, with_samples: args.with_samples })
            }
        }
    }
}

impl LockArgs {
    fn drawn(&self, farm: &Farm, path: &Path) -> Result<Vec<(Arc<str>, Lock)>> {
        let settings = farm.settings()?;
        let mapping = settings.mapping(Kind::SoilMaps, Some(&super::name_of(path)), None);
        let polygons = soilflow_surveys::zone_polygons(path, &self.column, mapping)?;
        let (fields, mut locks) =
            (FieldZones::load(&Stored::open(farm)?, &self.field)?, Vec::new());
        ensure!(
            !fields.is_empty(),
            "the farm has no fields yet: add their boundaries, and run it once"
        );
        for own in &fields {
            let (name, is_named) = (own.field_id(), !self.field.is_empty());
            let cell_m = settings.zones.recipe(name).cell_side_m();
            let found = own_zones(&own.field, cell_m, &polygons)
                .with_context(|| format!("field {name:?}"))?;
            ensure!(
                found.is_some() || !is_named,
                "none of its polygons lies in the field {name:?}"
            );
            let Some((zones, covered)) = found else { continue };
            let covers = format!("The polygons cover {:.0}% of field {name}", 100.0 * covered);
            if covered < LEAST_COVERED && !is_named {
                console::warn(&format!(
                    "{covers}, which is left as it is. Name it with --field to take them."
                ));
                continue;
            } else if covered < 0.95 {
                console::warn(&format!("{covers}. Land over 10 m from them gets no zone."));
            }
            locks.extend(own.lock_on(Some(zones)));
        }
        ensure!(!locks.is_empty(), "its polygons cover none of the farm's fields");
        Ok(locks)
    }
}
