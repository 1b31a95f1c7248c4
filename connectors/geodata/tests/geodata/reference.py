"""Prints, as JSON, what rasterio makes of the real scenes under the folder that is given."""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import rasterio  # type: ignore[import-untyped]
from numpy.typing import NDArray
from rasterio.features import geometry_mask  # type: ignore[import-untyped]
from rasterio.warp import transform_geom  # type: ignore[import-untyped]

Cube = NDArray[np.float64]
# A five-sided field, in shares of a raster's width and height.
FIELD = [(0.113, 0.207), (0.871, 0.093), (0.929, 0.811), (0.487, 0.613), (0.171, 0.907)]


def load(path: Path) -> Cube:
    """A raster's stored values, with NaN for nodata."""
    with rasterio.open(path) as raster:
        cube: Cube = raster.read(masked=True).astype(np.float64).filled(np.nan)
    return cube


def summary(main: Path, grid: Path, cube: Cube) -> dict[str, Any]:
    """The field in degrees, and the count and mean of its pixels that have every band."""
    with rasterio.open(grid) as raster:
        corners = [(x * raster.width, y * raster.height) for x, y in [*FIELD, FIELD[0]]]
        field = {"type": "Polygon", "coordinates": [[raster.transform * at for at in corners]]}
        inside = geometry_mask([field], raster.shape, raster.transform, invert=True)
        ring = transform_geom(raster.crs, "EPSG:4326", field)["coordinates"][0]
    usable = inside & np.isfinite(cube).all(axis=0)
    return {
        "main": str(main),
        "ring": ring,
        "inside": int(inside.sum()),
        "usable": int(usable.sum()),
        "means": cube[:, usable].mean(axis=1).tolist() if usable.any() else None,
    }


def enmap(path: Path) -> dict[str, Any]:
    with rasterio.open(path) as raster:
        tags = [raster.tags(band) for band in raster.indexes]
        scales = np.array(raster.scales)
    good = sorted((float(t["wavelength"]), i) for i, t in enumerate(tags) if t["bbl"] == "1")
    return summary(path, path, (load(path) * scales[:, None, None])[[i for _, i in good]])


def hyspex(path: Path) -> dict[str, Any]:
    listed = path.with_suffix(".hdr").read_text().split("wavelength = {")[1].split("}")[0]
    _, order = np.unique([float(nm) for nm in listed.split(",")], return_index=True)
    return summary(path, path, load(path)[order] / 1e4)


def planetscope(path: Path) -> dict[str, Any]:
    clear = load(path.with_name(path.name.replace("AnalyticMS_SR", "udm2")))[0] == 1
    return summary(path, path, np.where(clear, load(path) / 1e4, np.nan))


def sentinel2(folder: Path) -> dict[str, Any]:
    metadata = (folder / "MTD_MSIL2A.xml").read_text()
    (offset,) = set(re.findall(r"(-?\d+)</BOA_ADD_OFFSET>", metadata))
    planes = []
    for band in ["B02", "B03", "B04", "B05", "B06", "B07", "B08", "B11", "B12"]:
        finest = min(folder.glob(f"*_{band}_*"))
        times = int(finest.stem[-3:-1]) // 10
        planes.append(np.kron(load(finest)[0], np.ones((times, times))))
    cube = (np.array(planes) + float(offset)) / 1e4
    return summary(folder, min(folder.glob("*_B02_*")), cube)


def main() -> None:
    data = Path(sys.argv[1])
    sets = [
        (enmap, "spectra/scenes/enmap-potsdam/*.tif"),
        (hyspex, "spectra/scenes/hyspex-bavaria/*.bsq"),
        (planetscope, "field/georgia-cotton/planetscope/*_SR_*"),
        (sentinel2, "field/sentinel2-iowa/S2*"),
    ]
    json.dump([read(path) for read, glob in sets for path in sorted(data.glob(glob))], sys.stdout)


if __name__ == "__main__":
    main()
