"""Prints, as JSON, the NDVI that rasterio and NumPy find in the cotton field in Georgia."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import rasterio  # type: ignore[import-untyped]
from rasterio.features import geometry_mask  # type: ignore[import-untyped]
from rasterio.warp import transform_geom  # type: ignore[import-untyped]
from shapely.geometry import box, shape  # type: ignore[import-untyped]


def measure(path: Path, boundary: dict[str, Any]) -> dict[str, Any]:
    """One PlanetScope scene, whose bands are blue, green, red and near infrared."""
    with rasterio.open(path) as raster:
        bands = raster.read(masked=True).astype(np.float64).filled(np.nan)
        field = transform_geom("EPSG:4326", raster.crs, boundary)
        inside = geometry_mask([field], raster.shape, raster.transform, invert=True)
        covered = shape(field).intersection(box(*raster.bounds)).area / shape(field).area
    with rasterio.open(path.with_name(path.name.replace("AnalyticMS_SR", "udm2"))) as mask:
        clear = inside & (mask.read(1) == 1) & np.isfinite(bands).all(axis=0)
    red, infrared = bands[2][clear], bands[3][clear]
    ndvi = (infrared - red) / (infrared + red)
    figures = [ndvi.mean(), *np.quantile(ndvi, [0.1, 0.9])] if clear.any() else [None] * 3
    return dict(
        zip(["ndvi", "ndvi_p10", "ndvi_p90"], figures, strict=True),
        clear_share=covered * clear.sum() / inside.sum(),
    )


def main() -> None:
    folder = Path(sys.argv[1])
    (feature,) = json.loads((folder / "boundary.geojson").read_text())["features"]
    scenes = sorted(folder.glob("planetscope/*_SR_*"))
    json.dump([measure(path, feature["geometry"]) for path in scenes], sys.stdout)


if __name__ == "__main__":
    main()
