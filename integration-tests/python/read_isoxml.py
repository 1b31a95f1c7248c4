"""Reads a task with the isoxml package, and checks each cell against the zones' outlines.

Arguments: the task's zip, the zones as GeoJSON, and as JSON the kg/ha of each product in each zone.
Prints what it found as JSON.
"""

import json
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely  # type: ignore[import-untyped]
from isoxml.converter.np_grid import to_numpy_array  # type: ignore[import-untyped]
from isoxml.converter.shapely_geom import ShapelyConverterV3  # type: ignore[import-untyped]
from isoxml.models.ddi_entities import DDEntity  # type: ignore[import-untyped]
from isoxml.util.isoxml_io import isoxml_from_path  # type: ignore[import-untyped]

KG_HA_PER_MG_M2 = 0.01
# About 2 cm: outlines are rounded, so a centre this near to one may count on either side.
EDGE_DEGREES = 2e-7


def main(task_zip: str, zones_file: str, rates_json: str) -> None:
    with TemporaryDirectory() as folder, zipfile.ZipFile(task_zip) as archive:
        archive.extractall(folder)
        data, files = isoxml_from_path(Path(folder) / "TASKDATA")
    [task], [field] = data.tasks, data.partfields
    [grid], [polygon] = task.grids, field.polygons
    [zone] = [zone for zone in task.treatment_zones if zone.code == grid.treatment_zone_code]
    names = {product.id: product.designator for product in data.products}
    products = [names[variable.product_id_ref] for variable in zone.process_data_variables]
    units = [DDEntity.from_bytes(it.process_data_ddi) for it in zone.process_data_variables]
    assert all(unit.unit == "mg/m²" for unit in units), units
    found = to_numpy_array(files[grid.filename], grid, units) * KG_HA_PER_MG_M2

    rows, columns = np.indices(found.shape[:2]) + 0.5
    lon = float(grid.minimum_east_position) + columns * float(grid.cell_east_size)
    lat = float(grid.minimum_north_position) + rows * float(grid.cell_north_size)
    boundary = ShapelyConverterV3().to_shapely_polygon(polygon)
    outside = ~shapely.contains_xy(boundary.buffer(EDGE_DEGREES), lon, lat)
    assert not found[outside].any(), "a cell outside the field has a rate"

    rates, checked = json.loads(rates_json), outside.copy()
    for feature in json.loads(Path(zones_file).read_text())["features"]:
        outline = shapely.geometry.shape(feature["geometry"]).buffer(-EDGE_DEGREES)
        inside = shapely.contains_xy(outline, lon, lat)
        expected = [rates[product][str(feature["properties"]["zone"])] for product in products]
        assert inside.any() and np.allclose(found[inside], expected), feature["properties"]["zone"]
        checked |= inside
    summary = {
        "client": data.customers[0].designator,
        "farm": data.farms[0].designator,
        "products": products,
        "cells": int((checked & ~outside).sum()),
        "unchecked": int((~checked).sum()),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main(*sys.argv[1:])
