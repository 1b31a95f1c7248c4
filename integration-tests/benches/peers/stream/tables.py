"""Five Delta tables with soilflow's columns, shared by the peer's processes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
from deltalake import ColumnProperties, DeltaTable, WriterProperties, write_deltalake

TIME = pa.timestamp("us", "UTC")
COLUMNS = {
    "phases": "node_id time phase_2 phase_3 phase_4 snr_db phase_sigma carrier_hz "
    "carrier_offset_hz",
    "readings": "node_id depth_cm field_id time permittivity moisture moisture_low moisture_high "
    "flags trusted method soil_temperature",
    "node_estimates": "node_id time property value low high unit validated model_id",
    "alerts": "rule subject started_at resolved_at fired_at node_id depth_cm field_id property "
    "value direction threshold basis sample_id probability area_ha low high severity "
    "alert_id shard",
    "latest": "node_id field_id depth_cm property time value low high unit basis method "
    "depth_from_cm shard",
}
TEXTS = (
    "node_id field_id flags method property unit model_id rule subject direction basis sample_id "
    "severity alert_id shard"
)
TYPES = (
    dict.fromkeys(TEXTS.split(), pa.string())
    | dict.fromkeys(["time", "started_at", "resolved_at", "fired_at"], TIME)
    | dict.fromkeys(["trusted", "validated"], pa.bool_())
)
SCHEMAS = {
    table: pa.schema((name, TYPES.get(name, pa.float64())) for name in names.split())
    for table, names in COLUMNS.items()
}
# A dictionary of measured numbers costs time and saves nothing.
WRITER = WriterProperties(
    compression="SNAPPY",
    default_column_properties=ColumnProperties(dictionary_enabled=False),
    column_properties={name: ColumnProperties(dictionary_enabled=True) for name in TYPES},
)


def create(folder: Path) -> None:
    """Where rows change, each process replaces a partition of its own, so that none conflict."""
    for name, schema in SCHEMAS.items():
        partitions = ["shard"] if "shard" in schema.names else None
        DeltaTable.create(folder / name, schema, partition_by=partitions)


def batch(table: str, columns: Mapping[str, Any]) -> pa.RecordBatch:
    """A string stands for a constant column, and a missing column is NULL."""
    rows = len(columns["time"])

    def array(field: pa.Field) -> pa.Array:
        given = columns.get(field.name)
        if given is None:
            return pa.nulls(rows, field.type)
        return pa.repeat(given, rows) if isinstance(given, str) else pa.array(given, field.type)

    return pa.record_batch([array(field) for field in SCHEMAS[table]], schema=SCHEMAS[table])


class Tables:
    def __init__(self, folder: Path, shard: str) -> None:
        self.shard = shard
        self.tables = {name: DeltaTable(folder / name) for name in SCHEMAS}
        self.waiting: dict[str, list[pa.RecordBatch]] = {}

    def append(self, table: str, columns: Mapping[str, Any]) -> None:
        self.waiting.setdefault(table, []).append(batch(table, columns))

    def commit(self, latest: Mapping[str, Any], alerts: list[dict[str, Any]]) -> None:
        for name, batches in self.waiting.items():
            rows = pa.Table.from_batches(batches)
            write_deltalake(self.tables[name], rows, mode="append", writer_properties=WRITER)
        self.waiting.clear()
        episodes = [alert | {"shard": self.shard} for alert in alerts]
        for name, rows in [
            ("latest", batch("latest", {**latest, "shard": self.shard})),
            ("alerts", pa.RecordBatch.from_pylist(episodes, SCHEMAS["alerts"])),
        ]:
            if len(rows):
                own = f"shard = '{self.shard}'"
                write_deltalake(self.tables[name], rows, mode="overwrite", predicate=own)
