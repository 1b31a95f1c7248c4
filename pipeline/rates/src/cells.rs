//! A rate for each cell of a field, where validated maps give all the soil values that it needs.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use geo::{Intersects, MultiPolygon};
use soilflow_engine::{Collection, Graph, Progress, Task, Wanted, Workshop};
use soilflow_records::{Analyte, Digest, Field, Real, Shared, real, record};
use soilflow_settings::Recommendation;
use soilflow_soil::Drawn;
use soilflow_tables::FieldEstimate;

use crate::formula::Values;
use crate::inputs::Found;
use crate::rate::{Calculator, FieldRates, ZoneLand};

record! {
    /// The estimates of a map that is validated in a field.
    pub(crate) struct SoilMap {
        analyte: Analyte,
        /// From the farm's folder. It changes with the map.
        path: String,
        cell_m: Real,
    }

    /// Writes a GeoTIFF of rates.
    pub(crate) struct RateCells {
        recommendation: Recommendation,
        field: Field,
        /// For each of the formula's names, unless it is an attribute.
        maps: Vec<Option<SoilMap>>,
        /// Each zone with its rate, for the cells that no map gives one. Land without a zone comes last.
        zones: Vec<(ZoneLand, Option<Real>)>,
    }

    pub(crate) struct CellRates {
        /// From the farm's folder.
        pub path: String,
        /// Of the cells that have a rate.
        pub mean: Real,
        /// Their share of the field's.
        pub share: Real,
    }
}

/// Adds rates by cell where a recommendation asks for them, or a note on why there are none.
pub(crate) fn add<'s>(
    graph: &Graph<'s>,
    rates: Collection<'s, FieldRates>,
    maps: Collection<'s, Shared<Drawn>>,
    mapped: Collection<'s, FieldEstimate>,
) -> Collection<'s, FieldRates> {
    let maps = maps.flat_map(|drawn| {
        let (_, path) = drawn.layers.iter().find(|(layer, _)| layer == "estimate")?;
        let (analyte, cell_m) = (drawn.model.analyte.clone(), drawn.cell_m);
        Some((drawn.model.id(), SoilMap { analyte, path: path.clone(), cell_m }))
    });
    let mapped = mapped.filter(|row| row.validated).map(|row| (row.model_id, row.field_id));
    let maps = mapped.join(maps, |_, field_id, map| [(Arc::clone(field_id), map.clone())]);

    let by_cell = rates.clone().filter(|rates| rates.recommendation.by_cell);
    let planned =
        by_cell.key_by(|rates| rates.field.field_id.clone()).cogroup(maps, |_, all, maps| {
            all.iter()
                .map(|rates| (plan(rates, maps), FieldRates::clone(rates)))
                .collect::<Vec<_>>()
        });
    let unmapped = planned.clone().flat_map(|(_, (task, rates))| Some(rates.noting(&task.err()?)));
    let progress = graph.request(planned.flat_map(|(field_id, (task, rates))| {
        let slot = Digest::of(&("rate cells", field_id, &rates.recommendation.name));
        Some((Wanted::<RateCells>::new(slot, task.ok()?), rates))
    }));
    // An earlier file has other rates, so it does not serve meanwhile.
    let with_cells = progress.map(|(mut rates, progress)| match progress {
        Progress::Done(Ok(CellRates { path, mean, share })) => {
            rates.zones.iter_mut().for_each(|(row, _)| row.cell_rates = Some(path.clone()));
            FieldRates { by_cell: Some((mean, share)), ..rates }
        }
        Progress::Done(Err(cause)) => rates.noting(&cause),
        Progress::Pending(_) => rates.noting("they are being worked out"),
    });
    rates.filter(|rates| !rates.recommendation.by_cell).concatenate([unmapped, with_cells])
}

impl FieldRates {
    fn noting(mut self, cause: &str) -> FieldRates {
        for (row, _) in self.zones.iter_mut().filter(|(row, _)| row.rate.is_some()) {
            let earlier = row.note.take().map(|note| note + "; ").unwrap_or_default();
            row.note = Some(format!("{earlier}no rates by cell: {cause}"));
        }
        self
    }
}

/// The task, or why there can be none.
fn plan(rates: &FieldRates, maps: &[&SoilMap]) -> Result<RateCells, String> {
    let FieldRates { recommendation, field, .. } = rates.clone();
    let calculator = Calculator::new(&recommendation)?;
    let maps = calculator.names.iter().map(|name| {
        let fits =
            |map: &&&SoilMap| name.accepts(&map.analyte.property, map.analyte.method.as_deref());
        match maps.iter().find(fits) {
            Some(map) => Ok(Some(SoilMap::clone(map))),
            None if name.find(&field, &[]).is_ok() => Ok(None),
            None => Err(format!("the field has no validated map of {}", name.input.name)),
        }
    });
    let maps: Vec<_> = maps.collect::<Result<_, _>>()?;
    if maps.iter().all(Option::is_none) {
        return Err("the formula uses no soil property".into());
    }
    let mut zones: Vec<_> =
        rates.zones.iter().map(|(row, land)| (land.clone(), row.rate)).collect();
    zones.sort_by_key(|(land, _)| land.outline.is_none());
    Ok(RateCells { recommendation, field, maps, zones })
}

impl Task for RateCells {
    type Outcome = CellRates;

    const STORED_AS: &'static str = "cell_rates";
    const DOING: &'static str = "Working out rates by cell";
    const DONE: &'static str = "rate maps drawn";
    const PRIORITY: u8 = 85;

    fn inputs(&self) -> Digest {
        Digest::of(self)
    }

    fn run(&self, workshop: &Workshop) -> Result<CellRates> {
        let plain = |cause: String| anyhow!(cause);
        let calculator = Calculator::new(&self.recommendation).map_err(plain)?;
        let cell_m =
            self.maps.iter().flatten().map(|map| map.cell_m).min().context("there is no map")?;
        let grid = soilflow_surveys::grid(&self.field.boundary, cell_m.0).map_err(plain)?;

        let mut is_mapped = vec![true; grid.inside.len()];
        let mut values = Vec::new();
        for (name, map) in calculator.names.iter().zip(&self.maps) {
            values.push(match (map, name.find(&self.field, &[])) {
                (Some(map), _) => {
                    let path = workshop.farm.root().join(&map.path);
                    let raster = soilflow_surveys::raster_onto(&path, &grid.lattice)?;
                    let inside = Vec::from_iter(
                        grid.inside.iter().map(|at| f64::from(raster[*at as usize])),
                    );
                    is_mapped
                        .iter_mut()
                        .zip(&inside)
                        .for_each(|(is, value)| *is &= value.is_finite());
                    Values::Numbers(inside)
                }
                (None, Ok(Found::Text(text))) => Values::Text(text.map(String::from)),
                (None, Ok(Found::Number(number))) => Values::Number(number),
                (None, _) => return Err(anyhow!("the field has no {}", name.input.name)),
            });
        }
        let results = calculator.formula.evaluate(&values, grid.inside.len()).map_err(plain)?;

        let places = soilflow_surveys::lon_lat(&grid.lattice, &grid.inside)?;
        let (mut band, mut sum, mut count) = (vec![f32::NAN; grid.lattice.cells()], 0.0, 0.0);
        let has_sampled_zones = self.zones.iter().any(|(land, _)| land.is_sampled);
        for (index, cell) in grid.inside.iter().enumerate() {
            let holds = |outline: &Shared<MultiPolygon>| outline.intersects(&places[index].point());
            let zone =
                || self.zones.iter().find(|(land, _)| land.outline.as_ref().is_none_or(holds));
            let is_sampled = has_sampled_zones && zone().is_some_and(|(land, _)| land.is_sampled);
            let own = results[index].filter(|_| is_mapped[index] && !is_sampled);
            if let Some(rate) =
                own.map(|result| calculator.product_rate(result)).or_else(|| zone()?.1)
            {
                (band[*cell as usize], sum, count) = (rate.0 as f32, sum + rate.0, count + 1.0);
            }
        }
        anyhow::ensure!(count > 0.0, "the formula gives no number in any cell");
        let Recommendation { product, unit, .. } = &self.recommendation;
        let path = workshop.farm.maps().join(format!("rates-{}.tif", workshop.id.short()));
        soilflow_surveys::write_bands(
            &path,
            &grid.lattice,
            &[(format!("{product} ({unit})"), &band)],
        )?;
        let share = real(count / grid.inside.len() as f64);
        Ok(CellRates { path: workshop.farm.name_of(&path), mean: real(sum / count), share })
    }

    fn files(outcome: &CellRates) -> Vec<String> {
        vec![outcome.path.clone()]
    }
}
