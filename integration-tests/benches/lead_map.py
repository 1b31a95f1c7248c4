"""The lead map of a 2000 × 2000 × 166 scene, against rasterio, Numba and XGBoost.

Both sides draw with the same trees, from the same copy of the scene, so fitting is timed on neither.
A change to the rule's limit has soilflow draw the map again. Its time runs from the start of the
binary to its exit, with the tables and alerts; the peer's leaves out its imports and compilation.
Taking the scene in, and the first map with its fitting, are timed for soilflow alone.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import land
import numpy as np
import rasterio  # type: ignore[import-untyped]
from harness import RELEASE, RUNS, Cost, Farm, Result, measure, median, scratch

PEER = Path(__file__).parent / "peers" / "lead_map.py"
SAMPLES = 80
LEAST_RATIO = 3
MOST_MIB = 1024
NODATA = -9999
TOLERANCE = 1e-4
"""Of a cell's value plus one, and of a field's mean."""
MOST_ODD_SHARE = 1e-4
"""Rounding can put a pixel on the other side of a split, or of the edge of the model's domain."""


def require(is_so: object, complaint: str) -> None:
    if not is_so:
        raise RuntimeError(complaint)


def take_in(scene: Path, root: Path) -> tuple[Farm, Cost]:
    farm = land.new_farm(root)
    (root / "inbox" / "scenes").mkdir(parents=True)
    (root / "inbox" / "scenes" / scene.name).hardlink_to(scene)
    cost = farm.run("run", "--once")
    require(farm.count("spectra WHERE bare_pixels > 2000") == land.FIELDS, "fields are unmeasured")
    return farm, cost


def first_map(farm: Farm, soil: land.Soil) -> Cost:
    random = np.random.default_rng(2)
    rows, columns = random.choice(np.argwhere(~soil.is_crop), SAMPLES, replace=False).T
    lead = soil.lead[rows, columns] * random.uniform(0.95, 1.05, SAMPLES)
    land.send_sheet(farm, columns + 0.5, rows + 0.5, lead)
    return farm.run("run", "--once")


def export_model(farm: Farm, path: Path) -> None:
    blobs = (farm.root / "data" / "blobs").iterdir()
    [blob] = [blob for blob in blobs if blob.read_bytes().startswith(b"soilflow map model")]
    path.write_bytes(subprocess.check_output([RELEASE / "examples" / "map_model_json", blob]))


def compare_layers(farm: Farm, peer: Path, soil: land.Soil) -> None:
    layers = farm.sql("SELECT layer, path FROM maps WHERE scene_id IS NOT NULL")
    require(len(layers) == 5, f"there are {len(layers)} layers")
    for row in layers:
        name = row["layer"]
        with (
            rasterio.open(farm.root / row["path"]) as own,
            rasterio.open(peer / f"{name}.tif") as other,
        ):
            forms = [
                (file.profile, file.overviews(1), file.tags(ns="IMAGE_STRUCTURE"))
                for file in (own, other)
            ]
            require(forms[0] == forms[1], f"the files of {name} differ in form: {forms}")
            values = own.read(1)
            odd = np.mean(~np.isclose(values, other.read(1), rtol=TOLERANCE, atol=TOLERANCE))
            require(odd <= MOST_ODD_SHARE, f"{odd:.3%} of the cells of {name} differ")
            column, top = map(round, ~own.transform * (land.WEST_M, land.NORTH_M))
        if name == "estimate":
            truth = soil.lead[-top:, -column:][: values.shape[0], : values.shape[1]]
            is_mapped = values != NODATA
            error = np.mean(np.abs(values / truth - 1)[is_mapped])
            require(is_mapped.mean() > 0.7 and error < 0.1, f"the map is {error:.0%} off the truth")


def compare_fields(farm: Farm, peer: Path) -> None:
    others = json.loads((peer / "fields.json").read_text())
    rows = farm.sql("SELECT * FROM field_estimates WHERE mapped_share IS NOT NULL")
    require(len(rows) == len(others) == land.FIELDS, f"{len(rows)} fields are summed up")
    for row in rows:
        for name, other in others[row["field_id"]].items():
            is_close = np.isclose(float(row[name]), other, rtol=10 * TOLERANCE, atol=0.02)
            require(is_close, f"{name} of {row['field_id']} is {row[name]} against {other}")


def run() -> list[Result]:
    soil, intakes, own, others = land.Soil(), [], [], []
    with scratch() as folder:
        soil.write_scene(folder / "scene.tif")
        for _ in range(RUNS):
            farm, cost = take_in(folder / "scene.tif", folder / "farm")
            intakes.append(cost)
        first = first_map(farm, soil)
        [winner] = farm.sql("SELECT input FROM models WHERE kind = 'map' AND status = 'chosen'")
        export_model(farm, folder / "model.json")
        [copy] = (farm.root / "data" / "scenes").glob("*/raster.image")
        inputs = [copy, folder / "model.json", farm.root / "fields.geojson"]
        for limit in range(121, 121 + RUNS):
            farm.write("farm.toml", land.settings(limit))
            own.append(farm.run("run", "--once"))
            is_only_drawn = re.search(
                r"Tasks: (\d+ alerts stored, )?1 maps drawn\n", own[-1].printed
            )
            require(bool(is_only_drawn), own[-1].printed)
            cost = measure([sys.executable, PEER, *inputs, str(limit), folder / "peer"])
            seconds = float(cost.printed.split()[-1])
            others.append(Cost(seconds, cost.cpu_seconds, cost.peak_mib, cost.printed))
        compare_layers(farm, folder / "peer", soil)
        compare_fields(farm, folder / "peer")
    intake, ours, peer = median(intakes), median(own), median(others)
    size, ratio = f"{land.SIDE_PIXELS} × {land.SIDE_PIXELS} × 166", peer.seconds / ours.seconds

    def figure(cost: Cost) -> str:
        return f"{cost.seconds:.1f} s, {cost.peak_mib:.0f} MiB"

    return [
        Result(
            f"Lead map of a {size} scene, drawn by {winner['input']}",
            f"{figure(ours)}; the peer {peer.seconds:.1f} s: {ratio:.1f}×",
            f"≥ {LEAST_RATIO}×, < 1 GiB",
            ratio >= LEAST_RATIO and ours.peak_mib < MOST_MIB,
        ),
        Result(
            f"That map from a sheet of {SAMPLES} samples, with fitting (one run)",
            figure(first),
            "< 1 GiB",
            first.peak_mib < MOST_MIB,
        ),
        Result(
            f"That scene taken in, and {land.FIELDS} fields measured",
            figure(intake),
            "< 1 GiB",
            intake.peak_mib < MOST_MIB,
        ),
    ]
