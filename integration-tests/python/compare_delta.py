"""Checks that the deltalake package and `soilflow sql` read the same rows from a farm."""

import json
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]
from deltalake import DeltaTable
from pyarrow_exit import exit_passed

Row = dict[str, Any]


def by_sql(binary: str, farm: Path, query: str, times: set[str]) -> list[Row]:
    command = [binary, "--farm", str(farm), "sql", query, "--format", "json"]
    rows: list[Row] = json.loads(subprocess.check_output(command))
    for row in rows:
        row.update({name: datetime.fromisoformat(row[name]) for name in times if row[name]})
    return rows


def plain(value: datetime | bytes) -> float | str:
    """`soilflow sql` writes bytes as hexadecimal digits."""
    return value.hex() if isinstance(value, bytes) else value.timestamp()


def canonical(rows: list[Row]) -> list[str]:
    return sorted(json.dumps(row, sort_keys=True, default=plain) for row in rows)


def check_promised_bounds(table: DeltaTable) -> None:
    """Before pyarrow 27, a filtered read skips a file that lacks bounds which its table promises."""
    properties = table.metadata().configuration
    indexed = int(properties.get("delta.dataSkippingNumIndexedCols", 32))
    first = [field.name for field in table.schema().fields][:indexed]
    listed = properties.get("delta.dataSkippingStatsColumns")
    for file in pa.table(table.get_add_actions(flatten=True)).to_pylist():
        for column in listed.split(",") if listed else first:
            bounds = [file.get(f"{side}.{column}") for side in ["min", "max"]]
            assert None not in bounds, f"{file['path']} has no bounds for {column}"


def check_filters(table: DeltaTable) -> None:
    """A filter on any column, which goes by statistics, finds what it finds among all the rows."""
    files = table.to_pyarrow_dataset()
    whole = files.to_table()
    for column in whole.schema:
        field, values = pc.field(column.name), whole[column.name].drop_null()
        filters = [field.is_null(), field.is_valid()]
        if len(values) and not pa.types.is_list(column.type):
            value = values[len(values) // 2]
            filters += [field == value, field != value, field >= value, field < value]
        for wanted in filters:
            found = files.to_table(filter=wanted).num_rows
            assert found == whole.filter(wanted).num_rows, f"{table.metadata().name}: {wanted}"


def compare(binary: str, farm: Path) -> None:
    for folder in sorted((farm / "data" / "tables").iterdir()):
        table = DeltaTable(folder)
        times = {field.name for field in table.schema().fields if "timestamp" in str(field.type)}
        theirs = table.to_pyarrow_table().to_pylist()
        ours = by_sql(binary, farm, f"SELECT * FROM {folder.name}", times)
        assert canonical(theirs) == canonical(ours), f"{folder.name} differs"
        assert all(field.metadata["comment"] for field in table.schema().fields)
        check_promised_bounds(table)
        check_filters(table)
        print(f"{folder.name}: {len(ours)} rows")

    # A filter makes both readers go by the files' statistics.
    since = by_sql(binary, farm, "SELECT max(time) AS newest FROM readings", set())[0]["newest"]
    readings = DeltaTable(farm / "data" / "tables" / "readings")
    later = readings.to_pyarrow_table(filters=[("time", ">=", datetime.fromisoformat(since))])
    ours = by_sql(binary, farm, f"SELECT * FROM readings WHERE time >= '{since}'", {"time"})
    assert ours and canonical(later.to_pylist()) == canonical(ours), "filtered readings differ"


if __name__ == "__main__":
    # deltalake takes a path for a URL, so the farm is copied to a plain one.
    with tempfile.TemporaryDirectory() as scratch:
        compare(sys.argv[1], Path(shutil.copytree(sys.argv[2], Path(scratch) / "farm")))
    exit_passed()
