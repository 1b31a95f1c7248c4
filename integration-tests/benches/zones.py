"""Zoning a real field of 40 ha, and a simulated one of 400. Needs `SOILFLOW_TEST_DATA`."""

import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import rasterio  # type: ignore[import-untyped]
import rasterio.warp  # type: ignore[import-untyped]
from harness import RUNS, Cost, Farm, Result, median, scratch

ZONES = "[zones]\ncount = 3\n"
# What the files of the cotton field in Georgia do not say themselves.
MAPPINGS = """
[[mappings]]
files = "soil-ec.csv"
columns = { lon = "F1", lat = "F2", eca_shallow = "F3", eca_deep = "F4" }
[[mappings]]
files = "elevation.csv"
columns = { elevation = "grid_code" }
units = { elevation = "ft" }
"""
LAST_SCENE = "20190415_160340_11_105f_3B_*"
# The north-west corner of the large field, and its 2 km sides in degrees.
CORNER = np.array([15.0, 52.0])
SIDES = np.array([0.02912, -0.01797])
UTM = "EPSG:32633"
SCENES = 45
SCENE_PIXELS = 700
PIXEL_M = 3
BANDS_NM = [490, 565, 665, 865]
REFLECTANCE_STEP = 1e-4


def test_data(name: str) -> Path:
    if "SOILFLOW_TEST_DATA" not in os.environ:
        raise RuntimeError(f"set SOILFLOW_TEST_DATA to the folder that holds {name}")
    return Path(os.environ["SOILFLOW_TEST_DATA"]) / name


def run_once(farm: Farm) -> Cost:
    """Dates new files back first, since a file is not read until it has rested for a second."""
    now = time.time()
    for file in (farm.root / "inbox").rglob("*"):
        if file.stat().st_mtime > now - 60:
            os.utime(file, (now - 600, now - 600))
    return farm.run("run", "--once")


def real_field(root: Path) -> tuple[Cost, Cost, Cost]:
    """The first zoning, a run with one more scene, and a run with nothing new."""
    data, farm = test_data("field/georgia-cotton"), Farm.new(root, ZONES + MAPPINGS)
    farm.write("fields.geojson", (data / "boundary.geojson").read_text())
    farm.write("inbox/eca/soil-ec.csv", (data / "soil-ec.csv").read_text())
    farm.write("inbox/elevation/elevation.csv", (data / "elevation.csv").read_text())
    scenes = root / "inbox/scenes"
    scenes.mkdir()
    files = sorted((data / "planetscope").iterdir())
    costs, zonings = [], []
    for is_last in [False, True]:
        for file in files:
            if file.match(LAST_SCENE) == is_last:
                shutil.copyfile(file, scenes / file.name)
        costs.append(run_once(farm))
        zonings.append(farm.sql("SELECT DISTINCT cells_id FROM zone_cells"))
    if not all(zonings) or zonings[0] == zonings[1]:
        raise RuntimeError(f"one more scene should give another zoning: {zonings}")
    return costs[0], costs[1], run_once(farm)


def level(lon: Any, lat: Any) -> Any:
    """From −1 to 1, in waves of a few hundred metres."""
    return np.sin(lon * 700 + np.sin(lat * 900)) * np.cos(lat * 1100)


def write_surveys(inbox: Path, random: np.random.Generator) -> None:
    for kind, names, side, noise in [
        ("eca", ["ECa shallow (mS/m)", "ECa deep (mS/m)"], 290, 1.0),
        ("elevation", ["Elevation (m)"], 745, 0.02),
    ]:
        south, east = np.indices((side, side)).reshape(2, -1) / (side - 1)
        lon, lat = CORNER[0] + east * SIDES[0], CORNER[1] + south * SIDES[1]
        values = 30 + 8 * level(lon, lat) + random.uniform(-noise, noise, (len(names), side**2))
        (inbox / kind).mkdir(parents=True)
        np.savetxt(
            inbox / kind / "survey.csv",
            np.column_stack([lon, lat, *values]),
            fmt=",".join(["%.7f"] * 2 + ["%.2f"] * len(names)),
            header=",".join(["lon", "lat", *names]),
            comments="",
        )


def write_scenes(folder: Path, random: np.random.Generator) -> None:
    (west,), (north,) = rasterio.warp.transform("EPSG:4326", UTM, [14.9995], [52.0003])
    grid = rasterio.Affine(PIXEL_M, 0, west, 0, -PIXEL_M, north)
    shape = (SCENE_PIXELS, SCENE_PIXELS)
    row, column = np.indices(shape).reshape(2, -1) + 0.5
    places = rasterio.warp.transform(
        UTM, "EPSG:4326", west + column * PIXEL_M, north - row * PIXEL_M
    )
    levels = level(*np.array(places)).reshape(shape)
    form = {"width": SCENE_PIXELS, "height": SCENE_PIXELS, "count": len(BANDS_NM), "dtype": "int16"}
    form |= {"crs": UTM, "transform": grid, "nodata": -(2**15), "interleave": "band"}
    folder.mkdir()
    for number in range(SCENES):
        vigour = 0.1 * levels + random.uniform(-0.03, 0.03, shape)
        bands = np.stack(np.broadcast_arrays(0.05, 0.08, 0.07 - 0.2 * vigour, 0.35 + vigour))
        taken = datetime(2025, 4, 1, 10, tzinfo=UTC) + timedelta(days=3 * number)
        with rasterio.open(folder / f"{number}.tif", "w", **form) as scene:
            scene.write(np.round(bands / REFLECTANCE_STEP).astype(np.int16))
            scene.scales = [REFLECTANCE_STEP] * len(BANDS_NM)
            scene.update_tags(acquisition_time=taken.isoformat(), sensor="simulated")
            for band, nm in enumerate(BANDS_NM, 1):
                scene.update_tags(band, wavelength=nm, wavelength_units="Nanometers", fwhm=40)


def large_field(root: Path) -> Cost:
    """Ten times the real field's area and points, and as many scenes."""
    farm, random = Farm.new(root, ZONES), np.random.default_rng(1)
    ring = CORNER + SIDES * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    outline = {"type": "Polygon", "coordinates": [ring.tolist()]}
    farm.write(
        "fields.geojson", json.dumps({"type": "Feature", "properties": {}, "geometry": outline})
    )
    write_surveys(root / "inbox", random)
    write_scenes(root / "inbox/scenes", random)
    costs = []
    for _ in range(RUNS):
        shutil.rmtree(root / "data", ignore_errors=True)
        costs.append(run_once(farm))
        zones = farm.count("zones WHERE layers = 'eca, elevation, scenes'")
        if zones != 3 or farm.count("zone_cells") <= 440_000:
            raise RuntimeError(f"the field was not zoned: {farm.sql('SELECT * FROM rejects')}")
    return median(costs)


def run() -> list[Result]:
    with scratch() as folder:
        runs = [real_field(folder / "real") for _ in range(RUNS)]
        large = large_field(folder / "large")
    first, second, idle = map(median, zip(*runs, strict=True))
    return [
        Result(
            "Zoning 40 ha",
            f"{first.seconds:.1f} s and {first.peak_mib:.0f} MiB",
            "< 30 s",
            first.seconds < 30,
        ),
        Result(
            "Zoning it again for one more scene",
            f"{second.seconds:.2f} s, of which an idle run takes {idle.seconds:.2f} s",
            "< a fifth of the first time",
            second.seconds < first.seconds / 5,
        ),
        Result(
            "Zoning 400 ha",
            f"{large.seconds:.1f} s and {large.peak_mib:.0f} MiB",
            "≤ 15× the time of 40 ha, in < 1 GiB",
            large.seconds <= 15 * first.seconds and large.peak_mib < 1024,
        ),
    ]
