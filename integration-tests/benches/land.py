"""A simulated 20 km square with 500 fields, a hyperspectral scene of it, and lab sheets of lead."""

import json
import os
from pathlib import Path

import numpy as np
import rasterio  # type: ignore[import-untyped]
from harness import Farm
from numpy.typing import NDArray
from rasterio.warp import transform  # type: ignore[import-untyped]
from rasterio.windows import Window  # type: ignore[import-untyped]

Floats = NDArray[np.float64]

SCALE = float(os.environ.get("SCALE", "1"))
"""Shortens both sides of the land, for quick trials."""
SIDE_PIXELS = round(2000 * SCALE)
PIXEL_M = 10.0
CRS = "EPSG:32633"
WEST_M, NORTH_M = 500_000.0, 5_760_000.0
FIELD_GRID = (max(1, round(25 * SCALE)), max(1, round(20 * SCALE)))
FIELDS = FIELD_GRID[0] * FIELD_GRID[1]
WAVELENGTHS_NM = 400.0 + 12.6 * np.arange(166)
PATCH_PIXELS = 16
CROP_SHARE = 0.15


def degrees(columns: Floats, rows: Floats) -> list[tuple[float, float]]:
    """The longitude and latitude of places in the scene's pixel coordinates."""
    lon, lat = transform(CRS, "EPSG:4326", WEST_M + PIXEL_M * columns, NORTH_M - PIXEL_M * rows)
    return list(zip(lon, lat, strict=True))


def settings(limit: float) -> str:
    """A rule on lead. Zones have a benchmark of their own."""
    rule = f"[[alerts]]\nname = 'lead'\nproperty = 'pb'\nabove = {limit}\n"
    return rule + "[zones]\nweights = { scenes = 0 }\n"


def new_farm(root: Path) -> Farm:
    """With fields over nine tenths of the land."""
    farm, (across, down) = Farm.new(root, settings(120)), FIELD_GRID
    corners = np.array([(0.02, 0.03), (0.97, 0.02), (0.98, 0.97), (0.03, 0.98), (0.02, 0.03)])
    features = []
    for field in range(FIELDS):
        ring = (corners + (field % across, field // across)) / (across, down) * SIDE_PIXELS
        geometry = {"type": "Polygon", "coordinates": [degrees(ring[:, 0], ring[:, 1])]}
        features.append(
            {"type": "Feature", "properties": {"field_id": f"f{field}"}, "geometry": geometry}
        )
    farm.write("fields.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    return farm


def send_sheet(farm: Farm, columns: Floats, rows: Floats, lead: Floats) -> None:
    samples = enumerate(zip(degrees(columns, rows), lead, strict=True))
    lines = [f"s{number},{lon},{lat},{value:.1f}\n" for number, ((lon, lat), value) in samples]
    farm.write("inbox/samples/lead.csv", "sample_id,lon,lat,Pb (mg/kg)\n" + "".join(lines))


class Soil:
    """Patches too small to krige, each with its own depths of two absorptions, or under a crop.

    Lead steps up where either absorption is deep. Trees learn steps best, so they win the contest.
    """

    def __init__(self) -> None:
        random, patches = np.random.default_rng(0), -(-SIDE_PIXELS // PATCH_PIXELS)
        drawn = random.random((3, patches, patches), dtype=np.float32)
        by_pixel = drawn.repeat(PATCH_PIXELS, 1).repeat(PATCH_PIXELS, 2)
        by_pixel = by_pixel[:, :SIDE_PIXELS, :SIDE_PIXELS]
        is_deep = by_pixel[:2] > 0.5
        self.depths = 0.8 * by_pixel[:2] + np.float32(0.2) * is_deep
        self.is_crop = by_pixel[2] < CROP_SHARE
        self.lead = np.where(is_deep[0], 88.0, 40.0) * np.where(is_deep[1], 1.8, 1.0)

    def write_scene(self, path: Path) -> None:
        """16-bit values in uncompressed strips, with random brightness, slope and noise."""
        nm, random = WAVELENGTHS_NM, np.random.default_rng(1)
        soil = 1000 + 2500 * (1 - np.exp((400 - nm) / 700))
        dips = [-0.1 * soil * np.exp(-(((nm - at) / 50) ** 2)) for at in (900, 2300)]
        crop = np.where((nm > 720) & (nm < 1300), 4500, 600) - soil
        members = np.stack([soil, soil * (nm / 1000 - 1.4), *dips, crop], 1).astype(np.float32)
        noise = random.standard_normal(1 << 24, dtype=np.float32) * 12
        path.parent.mkdir(parents=True, exist_ok=True)
        with rasterio.open(
            path,
            "w",
            width=SIDE_PIXELS,
            height=SIDE_PIXELS,
            count=len(nm),
            dtype="int16",
            nodata=-32768,
            interleave="band",
            crs=CRS,
            transform=rasterio.Affine(PIXEL_M, 0, WEST_M, 0, -PIXEL_M, NORTH_M),
        ) as scene:
            scene.scales = [1e-4] * len(nm)
            scene.update_tags(acquisition_time="2026-03-12T10:00:00Z", sensor="simulated")
            for band, centre in enumerate(nm, 1):
                scene.update_tags(band, wavelength=f"{centre:.1f}", wavelength_units="Nanometers")
            for top in range(0, SIDE_PIXELS, PATCH_PIXELS):
                rows = slice(top, top + PATCH_PIXELS)
                shape = self.is_crop[rows].shape
                brightness, slope = random.standard_normal((2, *shape), dtype=np.float32)
                shares = [1 + 0.05 * brightness, 0.03 * slope, *self.depths[:, rows]]
                values = np.tensordot(members, np.stack([*shares, self.is_crop[rows]]), 1)
                start = random.integers(len(noise) - values.size)
                values += noise[start : start + values.size].reshape(values.shape)
                scene.write(values.astype(np.int16), window=Window(0, top, *shape[::-1]))
