//! Scores each single source and each fusion against a reference or a yield map.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use soilflow_records::{Fusion, ZoneRecipe, ZoneSource, real};
use soilflow_settings::Mapping;
use soilflow_surveys::{Reference, SurveyLayer};
use soilflow_zones::{self as zones, Agreement, Classes};

use crate::Stack;
use crate::features::surveys;

/// What zones are judged by.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    /// Points or polygons with a class each.
    Reference {
        /// Their file.
        path: &'a Path,
        /// The attribute that holds the class.
        column: Option<&'a str>,
        /// How to read the file.
        mapping: Option<&'a Mapping>,
    },
    /// Yield maps. The score is the mean over those that cover the field.
    Yield {
        /// The maps.
        layers: &'a [SurveyLayer],
        /// The folder that keeps them.
        archive: &'a Path,
    },
}

/// The scores of several zonings of one field. It prints as a table.
#[derive(Clone, Debug)]
pub struct Report {
    /// The names of the scores.
    pub measures: &'static [&'static str],
    /// Each single source, and then each fusion if there are several sources.
    pub rows: Vec<ReportRow>,
}

/// The scores of one zoning.
#[derive(Clone, Debug)]
pub struct ReportRow {
    /// The sources that it rests on.
    pub sources: Vec<ZoneSource>,
    /// `None` for a single source.
    pub fusion: Option<Fusion>,
    /// How many zones it has.
    pub zones: u8,
    /// The share of the field that they cover. The rest is not scored.
    pub cover: f64,
    /// One for each measure, or none if the zones miss what they are judged by.
    pub scores: Vec<f64>,
}

enum Truth {
    Classes(Classes),
    Yield(Vec<Vec<(usize, f64)>>),
}

impl Truth {
    fn scores(&self, labels: &[u8]) -> Vec<f64> {
        match self {
            Truth::Classes(classes) => {
                Agreement::of(labels, classes).map_or(Vec::new(), |it| vec![it.ari, it.miou])
            }
            Truth::Yield(maps) => {
                let shares = maps.iter().filter_map(|map| zones::variance_explained(labels, map));
                let shares: Vec<f64> = shares.collect();
                let mean = shares.iter().sum::<f64>() / shares.len() as f64;
                Vec::from_iter((!shares.is_empty()).then_some(mean))
            }
        }
    }
}

impl Stack {
    /// Zones the field from each single source and by each fusion, and scores the results.
    /// Against yield, the stack's own yield is left out of the zones.
    pub fn evaluate(&self, recipe: &ZoneRecipe, against: Against) -> Result<Report> {
        let (truth, mut recipe) = (self.truth(against)?, recipe.clone());
        let has_data = self.sources.iter().filter(|(_, features)| !features.columns.is_empty());
        let mut sources: Vec<ZoneSource> = has_data.map(|(source, _)| *source).collect();
        let mut measures: &[&str] = &["ARI", "mIoU"];
        if let Truth::Yield(_) = truth {
            measures = &["Variance explained"];
            sources.retain(|source| *source != ZoneSource::Yield);
            recipe.weights.insert(ZoneSource::Yield, real(0.0));
        }
        ensure!(!sources.is_empty(), "the field has no other layer to make zones from");
        let row = |recipe: ZoneRecipe, fusion: Option<Fusion>| -> Result<ReportRow> {
            let zones::Division { labels, sources, .. } =
                zones::divide(&self.grid, &self.sources, &ZoneRecipe { fusion, ..recipe })?;
            Ok(ReportRow {
                sources,
                fusion,
                zones: labels.iter().copied().max().unwrap_or(0),
                cover: labels.iter().filter(|zone| **zone > 0).count() as f64 / labels.len() as f64,
                scores: truth.scores(&labels),
            })
        };
        let single = |source: &ZoneSource| {
            let weights = self.sources.keys().map(|other| (*other, real((other == source).into())));
            row(ZoneRecipe { weights: weights.collect(), ..recipe.clone() }, None)
        };
        let fusions = [Fusion::Concat, Fusion::Sum].into_iter().filter(|_| sources.len() > 1);
        let fused = fusions.map(|fusion| row(recipe.clone(), Some(fusion)));
        Ok(Report {
            measures,
            rows: sources.iter().map(single).chain(fused).collect::<Result<_>>()?,
        })
    }

    fn truth(&self, against: Against) -> Result<Truth> {
        let grid = &self.grid;
        match against {
            Against::Reference { path, column, mapping } => {
                let reference =
                    soilflow_surveys::reference(path, column, mapping, grid.lattice.epsg);
                let classes = match reference? {
                    Reference::Points(points) => zones::classes_by_vote(grid, &points),
                    Reference::Polygons(units) => zones::classes_by_overlap(grid, &units),
                };
                let (name, count) =
                    (path.display(), BTreeSet::from_iter(classes.iter().flatten()).len());
                ensure!(count > 0, "{name} does not reach the field");
                ensure!(
                    count > 1,
                    "{name} gives the whole field one class, so zones cannot be judged"
                );
                Ok(Truth::Classes(classes))
            }
            Against::Yield { layers, archive } => {
                let mut read =
                    surveys(&Vec::from_iter(layers), archive, &zones::survey_lattice(grid))?;
                let maps = read.remove("yield").context("no yield map reaches the field")?;
                let maps: Vec<_> =
                    maps.into_iter().map(|map| zones::yield_in_cells(grid, map.surface)).collect();
                ensure!(maps.iter().any(|map| !map.is_empty()), "no yield map reaches the field");
                Ok(Truth::Yield(maps))
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |row: &ReportRow| {
            Vec::from_iter(row.sources.iter().map(ToString::to_string)).join(" + ")
        };
        let width = self.rows.iter().map(|row| names(row).len()).fold(7, usize::max);
        write!(f, "{:width$}  Fusion  Zones  Cover", "Sources")?;
        self.measures.iter().try_for_each(|measure| write!(f, "  {measure:>6}"))?;
        for row in &self.rows {
            let fusion = match row.fusion {
                None => "-",
                Some(Fusion::Concat) => "concat",
                Some(Fusion::Sum) => "sum",
            };
            let (names, percent) = (names(row), 100.0 * row.cover);
            write!(f, "\n{names:width$}  {fusion:6}  {:5}  {percent:4.0}%", row.zones)?;
            for (at, measure) in self.measures.iter().enumerate() {
                let score = row.scores.get(at).map_or("-".into(), |score| format!("{score:.3}"));
                write!(f, "  {score:>0$}", measure.len().max(6))?;
            }
        }
        Ok(())
    }
}
