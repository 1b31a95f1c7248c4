"""Checks that the deltalake package and `soilflow sql` read the same rows from a farm."""

import json
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

from deltalake import DeltaTable

Row = dict[str, Any]


def by_sql(binary: str, farm: Path, query: str, times: set[str]) -> list[Row]:
    command = [binary, "--farm", str(farm), "sql", query, "--format", "json"]
    rows: list[Row] = json.loads(subprocess.check_output(command))
    for row in rows:
        row.update({name: datetime.fromisoformat(row[name]) for name in times if row[name]})
    return rows


def canonical(rows: list[Row]) -> list[str]:
    return sorted(json.dumps(row, sort_keys=True, default=datetime.timestamp) for row in rows)


def compare(binary: str, farm: Path) -> None:
    for folder in sorted((farm / "data" / "tables").iterdir()):
        table = DeltaTable(folder)
        times = {field.name for field in table.schema().fields if "timestamp" in str(field.type)}
        theirs = table.to_pyarrow_table().to_pylist()
        ours = by_sql(binary, farm, f"SELECT * FROM {folder.name}", times)
        assert canonical(theirs) == canonical(ours), f"{folder.name} differs"
        assert all(field.metadata["comment"] for field in table.schema().fields)
        print(f"{folder.name}: {len(ours)} rows")

    # A filter makes both readers go by the files' statistics.
    since = "2026-05-04T05:59:00Z"
    readings = DeltaTable(farm / "data" / "tables" / "readings")
    later = readings.to_pyarrow_table(filters=[("time", ">=", datetime.fromisoformat(since))])
    ours = by_sql(binary, farm, f"SELECT * FROM readings WHERE time >= '{since}'", {"time"})
    assert ours and canonical(later.to_pylist()) == canonical(ours), "filtered readings differ"


if __name__ == "__main__":
    # deltalake takes a path for a URL, so the farm is copied to a plain one.
    with tempfile.TemporaryDirectory() as scratch:
        compare(sys.argv[1], Path(shutil.copytree(sys.argv[2], Path(scratch) / "farm")))
