//! The sheet in which a grower gives each zone its rates, or changes the recommended ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use soilflow_formats::{Context, RateRow, rate_rows, sheet_id, sheet_text, write_sheet};

use super::destination::write_file;
use super::features::means;
use super::prescription::Application;
use super::{Prescription, RateUnit, ZoneRate, ZonedField};
use crate::error::{Result, refuse};
use crate::inspect::context;

pub(super) fn write(fields: &[ZonedField], out: &Path) -> Result<Vec<PathBuf>> {
    let is_untouched = |rows: Vec<RateRow>| rows.iter().all(|row| row.rate == row.recommended);
    if std::fs::read(out).is_ok_and(|old| {
        !old.is_empty() && !rate_rows(&old, &context("", None)).is_ok_and(is_untouched)
    }) {
        refuse!(
            "{} exists and is not an untouched rate sheet; remove it, or choose another name",
            out.display()
        );
    }
    let zones = || fields.iter().flat_map(|field| &field.zones).map(|(zone, _)| zone);
    let names = means(fields[0].first()).map(|(name, _)| name);
    let shown: Vec<usize> = (0..names.len())
        .filter(|index| zones().any(|zone| means(zone)[*index].1.is_some()))
        .collect();
    let has_rates = fields.iter().any(|field| !field.rates.is_empty());
    let mut headers = vec!["field_id", "zone", "zoning_id", "area_ha"];
    headers.extend(shown.iter().map(|index| names[*index]).chain(["rate", "unit", "product"]));
    headers.extend(["recommendation", "recommended", "reason"].iter().filter(|_| has_rates));
    let mut rows = Vec::new();
    for field in fields {
        let mut names = Vec::from_iter(field.rates.iter().map(|rate| Some(&rate.name)));
        names.sort();
        names.dedup();
        names.extend(names.is_empty().then_some(None));
        for (name, (zone, _)) in
            names.iter().flat_map(|name| field.zones.iter().map(move |it| (name, it)))
        {
            let mut row =
                vec![sheet_text(&zone.field_id), zone.zone.to_string(), sheet_id(&zone.zoning_id)];
            let figures =
                [Some(zone.area_ha)].into_iter().chain(shown.iter().map(|at| means(zone)[*at].1));
            row.extend(figures.map(|it| it.map(|it| format!("{:.2}", it.0)).unwrap_or_default()));
            let own = field.rates.iter().find(|it| (Some(&it.name), it.zone) == (*name, zone.zone));
            row.extend(own.into_iter().flat_map(rate_cells));
            row.resize(headers.len(), String::new());
            rows.push(row);
        }
    }
    write_file(out, &write_sheet(&headers, &rows))
}

fn rate_cells(ZoneRate { name, product, unit, rate, .. }: &ZoneRate) -> [String; 6] {
    let number = rate.as_ref().map(ToString::to_string).unwrap_or_default();
    let reason = rate.as_ref().err().map(|reason| sheet_text(reason)).unwrap_or_default();
    [number.clone(), sheet_text(unit), sheet_text(product), sheet_text(name), number, reason]
}

impl<'a> Prescription<'a> {
    /// The rates of each field that a filled rate sheet has rows for. `context` describes the sheet.
    pub fn from_sheet(
        fields: &'a [ZonedField],
        sheet: &[u8],
        context: &Context,
    ) -> Result<Vec<Prescription<'a>>> {
        let read = || -> Result<_, String> {
            let mut by_field: Vec<Vec<RateRow>> = vec![Vec::new(); fields.len()];
            for row in rate_rows(sheet, context)? {
                let index =
                    field_of(&row, fields).map_err(|cause| format!("{}: {cause}", row.position))?;
                by_field[index].push(row);
            }
            let listed = fields.iter().zip(by_field).filter(|(_, rows)| !rows.is_empty());
            listed.map(|(field, rows)| prescription(field, &rows)).collect()
        };
        super::check(fields)?;
        Ok(read().map_err(|cause| format!("{}: {cause}", context.name))?)
    }
}

/// The field of a row, which must have been written for that field's current zones.
fn field_of(row: &RateRow, fields: &[ZonedField]) -> Result<usize, String> {
    let Some(zoning_id) = &row.zoning_id else {
        return Err(
            "zoning_id is missing, so nothing shows that the rate is for the current zones; \
                    start from the sheet that `soilflow export zones` writes as .csv"
                .into(),
        );
    };
    let is_current = |index: &usize| {
        let current = &fields[*index].first().zoning_id;
        [current, &sheet_id(current)].iter().any(|id| id.eq_ignore_ascii_case(zoning_id))
    };
    let likeness = |index: usize| row.names_field(&fields[index].first().field_id);
    let named = (0..fields.len()).filter(|index| likeness(*index).is_some());
    let index = match (&row.field_id, fields.len()) {
        (None, 1) => 0,
        (None, _) => return Err("field_id is missing".into()),
        (Some(name), _) => {
            named.min_by_key(|index| (!is_current(index), likeness(*index))).ok_or_else(|| {
                let known: Vec<_> =
                    fields.iter().take(20).map(|field| &field.first().field_id).collect();
                format!("the field {name:?} is not among the zoned fields {known:?}")
            })?
        }
    };
    if is_current(&index) {
        return Ok(index);
    }
    let current = fields[index].first();
    Err(format!(
        "the rate was written for zoning {zoning_id}, but the current zoning of field {:?} is {}, whose zones \
         may lie elsewhere; export a new rate sheet and fill it in. `soilflow zones lock` keeps zones as they are",
        current.field_id,
        sheet_id(&current.zoning_id)
    ))
}

/// Rows belong together by their recommendation, or else by their product.
fn prescription<'a>(field: &'a ZonedField, rows: &[RateRow]) -> Result<Prescription<'a>, String> {
    let label =
        |row: &RateRow| row.name.as_ref().or(row.product.as_ref()).map(|it| it.to_lowercase());
    let mut groups = BTreeMap::<_, Vec<&RateRow>>::new();
    let labels = BTreeSet::from_iter(rows.iter().filter_map(label));
    for row in rows {
        if label(row).is_none() && labels.len() > 1 {
            return Err(format!(
                "{}: the product is missing, and its field has several",
                row.position
            ));
        }
        groups.entry(label(row).or(labels.first().cloned())).or_default().push(row);
    }
    let applications = groups.values().map(|rows| application(field, rows));
    Ok(Prescription { field, applications: applications.collect::<Result<_, _>>()? })
}

fn application(field: &ZonedField, rows: &[&RateRow]) -> Result<Application, String> {
    let name = &field.first().field_id;
    let mut given: Vec<Option<(&RateRow, f64)>> = vec![None; field.zones.len()];
    let (mut unit, mut product) = (None, None);
    for &row in rows {
        let mut take = || {
            let index = field.zones.iter().position(|(zone, _)| zone.zone == row.zone);
            let slot = &mut given[index.ok_or("the field has no such zone")?];
            if let Some((first, _)) = slot {
                return Err(format!(
                    "{} gives it a rate too; give each product its name",
                    first.position
                ));
            }
            let rate = row.rate.ok_or("the rate is missing; write 0 to apply nothing, or delete the field's rows to leave it out")?;
            if rate < 0.0 {
                return Err(format!("the rate {rate} is negative"));
            }
            if row.units.is_empty() && rate > 0.0 {
                return Err("the rate has no unit; write one, such as kg/ha, under `unit`".into());
            }
            for stated in &row.units {
                let stated = RateUnit::parse(stated)?;
                let first = *unit.get_or_insert(stated);
                if first != stated {
                    return Err(format!(
                        "the field's rates are in both {} and {}; use one unit",
                        first.name, stated.name
                    ));
                }
            }
            if let Some(stated) = &row.product {
                let first: &String = product.get_or_insert(stated);
                if !first.eq_ignore_ascii_case(stated) {
                    return Err(format!(
                        "its recommendation has both {first:?} and {stated:?} as its product"
                    ));
                }
            }
            *slot = Some((row, rate.abs()));
            Ok(())
        };
        take().map_err(|cause: String| {
            format!("{}, zone {} of field {name:?}: {cause}", row.position, row.zone)
        })?;
    }
    let rates = given.iter().zip(&field.zones).map(|(given, (zone, _))| {
        given.map(|(_, rate)| rate).ok_or_else(|| {
            let of = product.map(|product| format!(" for {product:?}")).unwrap_or_default();
            let missing = format!("zone {} of field {name:?} is missing from the sheet{of}", zone.zone);
            match zone.zone {
                0 => format!(
                    "{missing}. That is its {:.2} ha without a zone; add a row with the rate for it",
                    zone.area_ha.0
                ),
                _ => missing,
            }
        })
    });
    let rates = rates.collect::<Result<_, _>>()?;
    let unit = unit.ok_or_else(|| format!("the rates of field {name:?} have no unit"))?;
    let name = rows.iter().find_map(|row| row.name.clone());
    Ok(Application { name, product: product.cloned(), unit, rates, cells: Vec::new() })
}
