//! Claims about nodes as the columns of [`NodeObservation`](soilflow_tables::NodeObservation).

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{
    Array, ArrayBuilder, ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array,
    RecordBatch, StringArray, TimestampMicrosecondArray,
};
use soilflow_engine::Section;
use soilflow_records::{
    Change, Digest, Kind, Measurement, NodeClaim, NodeKey, Phases, Probe, Real, Sensor, Time,
    VNIR_WAVELENGTHS_NM, Vnir, real,
};
use soilflow_tables::{Column, journal_layout};

use crate::Nodes;

/// In the order of [`radio_numbers`].
const RADIO: [&str; 7] =
    ["phase_2", "phase_3", "phase_4", "phase_sigma", "snr_db", "carrier_hz", "carrier_offset_hz"];

fn radio_numbers(phases: &Phases) -> [Real; 7] {
    let Phases { radians: [a, b, c], sigma_rad, snr_db, carrier_hz, carrier_offset_hz } = *phases;
    [a, b, c, sigma_rad, snr_db, carrier_hz, carrier_offset_hz]
}

fn volts_columns() -> [String; 7] {
    VNIR_WAVELENGTHS_NM.map(|nm| format!("vnir_{nm}"))
}

fn value(claim: &NodeClaim) -> Option<&Measurement> {
    let Change::Assert { value, .. } = &claim.change else { return None };
    Some(value)
}

fn phases(claim: &NodeClaim) -> Option<&Phases> {
    let Measurement::Phases(phases) = value(claim)? else { return None };
    Some(phases)
}

fn vnir(claim: &NodeClaim) -> Option<&Vnir> {
    let Measurement::Vnir(vnir) = value(claim)? else { return None };
    Some(vnir)
}

fn probe(claim: &NodeClaim) -> Option<&Probe> {
    let Measurement::Probe(probe) = value(claim)? else { return None };
    Some(probe)
}

fn column<T: Column>(claims: &[&NodeClaim], cell: impl Fn(&NodeClaim) -> Option<T>) -> ArrayRef {
    let mut builder = T::builder(claims.len());
    claims.iter().for_each(|claim| T::push(&mut builder, cell(claim).as_ref()));
    builder.finish()
}

fn texts<'a>(
    claims: &[&'a NodeClaim],
    cell: impl Fn(&'a NodeClaim) -> Option<&'a str>,
) -> ArrayRef {
    Arc::new(StringArray::from_iter(claims.iter().map(|claim| cell(claim))))
}

/// The entries of some claims, with the columns that these kinds use.
pub(super) fn write(
    claims: &[&NodeClaim],
    kinds: &BTreeSet<Kind>,
    epoch: i64,
) -> Result<RecordBatch> {
    let [has_chirps, has_vnir, has_probes] =
        [Kind::Chirps, Kind::Vnir, Kind::Probes].map(|kind| kinds.contains(&kind));
    let (layout, volts) = (journal_layout(), volts_columns());
    let column_of = |name: &str| {
        Some(match name {
            "sequence" => column(claims, |claim| Some(claim.sequence)),
            "epoch" => column(claims, |_| Some(epoch)),
            "section" => texts(claims, |_| Some(Nodes::NAME)),
            "node_id" => texts(claims, |claim| Some(&claim.key.node_id)),
            "time" => column(claims, |claim| Some(claim.key.time)),
            "source" => texts(claims, |claim| Some(&claim.source)),
            "sensor" => texts(claims, |claim| match claim.key.sensor {
                Sensor::Radio => Some("radio"),
                Sensor::Vnir => Some("vnir"),
                Sensor::Probe(_) => Some("probe"),
            }),
            "change" => texts(claims, |claim| match claim.change {
                Change::Assert { .. } => None,
                Change::Withdraw => Some("withdraw"),
                Change::Retract => Some("retract"),
            }),
            "revision" => column(claims, |claim| match claim.change {
                Change::Assert { revision, .. } => revision,
                Change::Withdraw | Change::Retract => None,
            }),
            "delivery" => column(claims, |claim| Some(claim.delivery)),
            "depth_cm" if has_probes => column(claims, |claim| match claim.key.sensor {
                Sensor::Probe(depth_cm) => depth_cm,
                Sensor::Radio | Sensor::Vnir => None,
            }),
            "moisture" if has_probes => column(claims, |claim| probe(claim)?.moisture),
            "bulk_ec" if has_probes => column(claims, |claim| probe(claim)?.bulk_ec),
            "tension" if has_probes => column(claims, |claim| probe(claim)?.tension_kpa),
            "frozen" if has_probes => column(claims, |claim| Some(probe(claim)?.is_frozen)),
            "frame" if has_probes => column(claims, |claim| probe(claim)?.frame),
            "soil_temperature" => column(claims, |claim| {
                probe(claim).map_or_else(
                    || vnir(claim)?.soil_temperature_c,
                    |probe| probe.soil_temperature_c,
                )
            }),
            "permittivity" if has_vnir => column(claims, |claim| vnir(claim)?.permittivity),
            _ => match volts.iter().position(|own| own == name).filter(|_| has_vnir) {
                Some(band) => column(claims, |claim| Some(vnir(claim)?.volts.as_ref()?[band])),
                None => {
                    let index = RADIO.iter().position(|own| *own == name).filter(|_| has_chirps)?;
                    column(claims, |claim| Some(radio_numbers(phases(claim)?)[index]))
                }
            },
        })
    };
    let names = layout.schema.fields().iter().map(|field| field.name());
    Ok(RecordBatch::try_from_iter(names.filter_map(|name| Some((name, column_of(name)?))))?)
}

/// The cells of a column. All are NULL in one that the batch lacks.
fn cells<'a, A: Array + 'static, T>(
    batch: &'a RecordBatch,
    name: &str,
    cell: fn(&'a A, usize) -> T,
) -> impl Fn(usize) -> Option<T> + use<'a, A, T> {
    let column = batch.column_by_name(name).and_then(|column| column.as_any().downcast_ref::<A>());
    move |row| column.filter(|column| column.is_valid(row)).map(|column| cell(column, row))
}

fn all<const N: usize>(numbers: [Option<Real>; N]) -> Option<[Real; N]> {
    numbers.iter().all(Option::is_some).then(|| numbers.map(Option::unwrap_or_default))
}

/// Shares a text with the row before, if that has the same.
fn shared(last: &mut Arc<str>, text: &str) -> Arc<str> {
    if **last != *text {
        *last = text.into();
    }
    Arc::clone(last)
}

/// Adds the claims of some entries. Those of format 1 have a body of JSON.
pub(super) fn read(batch: &RecordBatch, claims: &mut Vec<NodeClaim>) -> Result<()> {
    let text = |name| cells(batch, name, StringArray::value);
    let number =
        |name: &str| cells(batch, name, |column: &Float64Array, row| real(column.value(row)));
    let digest = |name| {
        let bytes = cells(batch, name, BinaryArray::value);
        move |row| Some(Digest::from_bytes(bytes(row)?.try_into().ok()?))
    };
    let [body, node_id, source, sensor, change] =
        ["body", "node_id", "source", "sensor", "change"].map(text);
    let [sequence, revision] =
        ["sequence", "revision"].map(|name| cells(batch, name, Int64Array::value));
    let [depth_cm, moisture, temperature, bulk_ec, tension, permittivity] =
        ["depth_cm", "moisture", "soil_temperature", "bulk_ec", "tension", "permittivity"]
            .map(number);
    let (radio, volts) = (RADIO.map(number), volts_columns().map(|name| number(&name)));
    let [delivery, frame] = ["delivery", "frame"].map(digest);
    let time = cells(batch, "time", TimestampMicrosecondArray::value);
    let frozen = cells(batch, "frozen", BooleanArray::value);

    let measurement = |sensor, row| {
        Some(match sensor {
            Sensor::Radio => {
                let [a, b, c, sigma_rad, snr_db, carrier_hz, carrier_offset_hz] =
                    all(radio.each_ref().map(|of| of(row)))?;
                Measurement::Phases(Phases {
                    radians: [a, b, c],
                    sigma_rad,
                    snr_db,
                    carrier_hz,
                    carrier_offset_hz,
                })
            }
            Sensor::Vnir => Measurement::Vnir(Vnir {
                volts: all(volts.each_ref().map(|of| of(row))),
                permittivity: permittivity(row),
                soil_temperature_c: temperature(row),
            }),
            Sensor::Probe(depth_cm) => Measurement::Probe(Probe {
                depth_cm,
                moisture: moisture(row),
                soil_temperature_c: temperature(row),
                bulk_ec: bulk_ec(row),
                tension_kpa: tension(row),
                frame: frame(row),
                is_frozen: frozen(row)?,
            }),
        })
    };
    let (mut last_node, mut last_source) = Default::default();
    let mut typed = |row| {
        let sensor = match sensor(row)? {
            "radio" => Sensor::Radio,
            "vnir" => Sensor::Vnir,
            "probe" => Sensor::Probe(depth_cm(row)),
            _ => return None,
        };
        Some(NodeClaim {
            key: NodeKey {
                node_id: shared(&mut last_node, node_id(row)?),
                time: Time(time(row)?),
                sensor,
            },
            sequence: sequence(row)?,
            source: shared(&mut last_source, source(row)?),
            delivery: delivery(row)?,
            change: match change(row) {
                None => {
                    Change::Assert { revision: revision(row), value: measurement(sensor, row)? }
                }
                Some("withdraw") => Change::Withdraw,
                Some("retract") => Change::Retract,
                Some(_) => return None,
            },
        })
    };
    for row in 0..batch.num_rows() {
        let cause = || {
            format!(
                "cannot read entry {} of the table observations",
                sequence(row).unwrap_or_default()
            )
        };
        claims.push(match body(row) {
            Some(json) => serde_json::from_str(json).with_context(cause)?,
            None => typed(row).with_context(cause)?,
        });
    }
    Ok(())
}
