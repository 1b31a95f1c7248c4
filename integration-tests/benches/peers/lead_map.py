"""Draws a lead map with rasterio, Numba and XGBoost, and prints the seconds that it took.

    lead_map.py SCENE MODEL_JSON FIELDS LIMIT OUT

The model is soilflow's own, and must be trees without kriging. Each core takes one window after
another: it masks bare soil, drops unfamiliar spectra, removes the continuum and predicts.
It sums up each field, but leaves out the simulation that gives soilflow's sums their intervals.
"""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# The windows already fill every core.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["COG_TMP_COMPRESSION"] = "NONE"

import numba
import numpy as np
import rasterio  # type: ignore[import-untyped]
import xgboost
from numpy.typing import NDArray
from rasterio.features import rasterize  # type: ignore[import-untyped]
from rasterio.warp import transform  # type: ignore[import-untyped]
from rasterio.windows import Window  # type: ignore[import-untyped]

Array = NDArray[Any]
Json = Any

LAYERS = ["estimate", "low", "high", "spread", "probability"]
NODATA = -9999.0
WINDOW = (128, 256)
DARKEST = np.float32(0.005)
LEAST_DEVIATION = 0.005
MASK_NM = [555, 660, 842, 2030, 2100, 2210]
COG = {"compress": "deflate", "level": 1, "predictor": "yes", "blocksize": 256}


@numba.njit(nogil=True, cache=True, error_model="numpy")
def bare_soil(
    stored: Array, scale: float, nodata: int, in_field: Array, rules: Array
) -> tuple[Array, Array]:
    """The pixels that have data and pass the index rules, and their spectra, a row each."""
    bands, pixels = stored.shape
    is_bare = in_field.copy()
    for band in range(bands):
        for pixel in range(pixels):
            is_bare[pixel] &= stored[band, pixel] != nodata
    for pixel in range(pixels):
        green, red = stored[rules[0], pixel] * scale, stored[rules[1], pixel] * scale
        infrared, trough = stored[rules[2], pixel] * scale, stored[rules[4], pixel] * scale
        shoulders = 0.5 * (stored[rules[3], pixel] + stored[rules[5], pixel]) * scale
        is_bare[pixel] &= (infrared - red) / (infrared + red) <= 0.3
        is_bare[pixel] &= (infrared >= 0.04) & (infrared > green) & (shoulders - trough <= 0.015)
    kept = np.flatnonzero(is_bare)
    spectra = np.empty((len(kept), bands), np.float32)
    for start in range(0, len(kept), 32):
        for band in range(bands):
            for row in range(start, min(start + 32, len(kept))):
                spectra[row, band] = max(np.float32(stored[band, kept[row]] * scale), DARKEST)
    return kept, spectra


@numba.njit(nogil=True, cache=True, error_model="numpy")
def remove_continuum(spectra: Array, rows: Array, nm: Array, wanted: Array) -> Array:
    """Some rows over their upper convex hulls, at the wanted bands."""
    removed = np.ones((len(rows), len(wanted)), np.float32)
    hull, xs, ys = np.empty(len(nm), np.uint32), np.empty_like(nm), np.empty_like(nm)
    one, two = np.uint64(1), np.uint64(2)
    for at in range(len(rows)):
        spectrum, size = spectra[rows[at]], np.uint64(0)
        for band in range(len(nm)):
            x, y = nm[band], spectrum[band]
            while size >= two:
                x0, y0 = xs[size - two], ys[size - two]
                if (ys[size - one] - y0) * (x - x0) > (y - y0) * (xs[size - one] - x0):
                    break
                size -= one
            hull[size], xs[size], ys[size] = band, x, y
            size += one
        end = 0
        for column in range(len(wanted)):
            band = wanted[column]
            while hull[end] < band:
                end += 1
            if hull[end] > band:
                slope = (ys[end] - ys[end - 1]) / (xs[end] - xs[end - 1])
                continuum = ys[end - 1] + slope * (nm[band] - xs[end - 1])
                removed[at, column] = spectrum[band] / continuum
    return removed


def nested_trees(learner: Json) -> tuple[float, list[Json]]:
    """The level, and each tree as a leaf's value or (feature, threshold, below, rest)."""

    def split(feature: int, threshold: float, below: Json, rest: Json) -> Json:
        return below if below == rest else (feature, threshold, below, rest)

    if "Booster" in learner:
        booster = learner["Booster"]
        inner = 2 ** booster["depth"] - 1

        def filled(tree: int, at: int) -> Json:
            if at >= inner:
                return booster["leaves"][tree * (inner + 1) + at - inner]
            feature, threshold = booster["splits"][tree * inner + at]
            return split(feature, threshold, filled(tree, 2 * at + 1), filled(tree, 2 * at + 2))

        return booster["start"], [filled(at, 0) for at in range(len(booster["splits"]) // inner)]
    [forest] = learner["Forest"]

    def linked(nodes: Json, at: int) -> Json:
        if "Leaf" in nodes[at]:
            return nodes[at]["Leaf"] / len(forest)
        node = nodes[at]["Split"]
        children = linked(nodes, node["below"]), linked(nodes, node["rest"])
        return split(node["feature"], node["threshold"], *children)

    return 0.0, [linked(nodes, 0) for nodes in forest]


def as_booster(trees: list[Json], features: int) -> xgboost.Booster:
    """XGBoost's own model of these trees."""
    table = xgboost.DMatrix(np.zeros((1, features)), label=[0])
    saved = json.loads(xgboost.train({"base_score": 0, "nthread": 1}, table, 1).save_raw("json"))
    model = saved["learner"]["gradient_booster"]["model"]
    blank = model["trees"].pop()
    for number, root in enumerate(trees):
        nodes, parents, lefts = [root], [2**31 - 1], []
        for at, node in enumerate(nodes):
            lefts.append(len(nodes) if isinstance(node, tuple) else -1)
            if isinstance(node, tuple):
                nodes += node[2:]
                parents += [at, at]
        tree = blank | {
            "id": number,
            "tree_param": blank["tree_param"] | {"num_nodes": str(len(nodes))},
            "parents": parents,
            "left_children": lefts,
            "right_children": [left + (left > 0) for left in lefts],
            "split_indices": [node[0] if isinstance(node, tuple) else 0 for node in nodes],
            "split_conditions": [node[1] if isinstance(node, tuple) else node for node in nodes],
        }
        for key in ("base_weights", "loss_changes", "sum_hessian", "default_left", "split_type"):
            tree[key] = blank[key] * len(nodes)
        model["trees"].append(tree)
    model["gbtree_model_param"]["num_trees"] = str(len(trees))
    model["tree_info"], model["iteration_indptr"] = [0] * len(trees), list(range(len(trees) + 1))
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(json.dumps(saved), "ascii"))


def bands_of(surface: Json) -> list[tuple[int, int, float]]:
    """Each feature is (after − before) × factor. A plain band has −1 before it."""
    selection = surface["spectral"]["regression"]["rule"]["Paper"][0]
    indices = [next(iter(feature["index"].values())) for feature in selection["features"]]
    return [
        (i.get("after", i.get("band")), i.get("before", -1), i.get("per_nm", 1)) for i in indices
    ]


class Surface:
    """The map's model, or one fold's."""

    def __init__(self, stored: Json, wanted: list[int]) -> None:
        spectral = stored["spectral"]
        selection, learner = spectral["regression"]["rule"]["Paper"]
        level, trees = nested_trees(learner)
        self.booster = as_booster(trees, len(selection["features"]))
        self.level, self.bounds = level, spectral["regression"]["bounds"]
        self.shift, self.variance = spectral["errors"]["shift"], spectral["errors"]["variance"]
        self.log, self.floor = stored["transform"]["log"], stored["transform"]["floor"]
        bands = bands_of(stored)
        self.after = np.array([wanted.index(after) for after, _, _ in bands])
        self.before = np.array([wanted.index(b) if b >= 0 else -1 for _, b, _ in bands])
        self.terms = np.array(
            [
                (b[2], f["centre"], f["deviation"])
                for b, f in zip(bands, selection["features"], strict=True)
            ],
            np.float32,
        )

    def score(self, removed: Array) -> Array:
        features = standardise(removed, self.after, self.before, self.terms)
        sums: Array = self.booster.inplace_predict(features, validate_features=False)
        return np.asarray(np.clip(sums + self.level, *self.bounds) + self.shift)

    def back(self, score: Array) -> Array:
        value = np.exp(score) + self.log["origin"] if self.log else score
        return np.asarray(np.maximum(value, self.floor))

    def estimate(self, score: Array) -> Array:
        return self.back(
            score + min(self.variance, self.log["variance"]) / 2 if self.log else score
        )


@numba.njit(nogil=True, cache=True, error_model="numpy")
def standardise(removed: Array, after: Array, before: Array, terms: Array) -> Array:
    features = np.empty((len(removed), len(after)), np.float32)
    for row in range(len(removed)):
        for at in range(len(after)):
            value = removed[row, after[at]]
            if before[at] >= 0:
                value = (value - removed[row, before[at]]) * terms[at, 0]
            features[row, at] = (value - terms[at, 1]) / terms[at, 2]
    return features


class Model:
    """From spectra to the five layers."""

    def __init__(self, stored: Json) -> None:
        surfaces = [stored["surface"], *stored["fold_surfaces"]]
        if stored["trusts_kriging"] or stored["surface"]["spectral"]["residuals"]:
            raise ValueError("the model krigs, and this peer does not")
        self.bands = [position + 1 for position in stored["window"]["positions"]]
        self.nm = np.array([b["wavelength_nm"] for b in stored["window"]["bands"]], np.float32)
        self.rules = np.array([np.abs(self.nm - nm).argmin() for nm in MASK_NM])
        used = {band for s in surfaces for feature in bands_of(s) for band in feature[:2]}
        wanted = sorted(int(band) for band in used - {-1})
        self.wanted, self.surfaces = np.array(wanted), [Surface(s, wanted) for s in surfaces]
        self.calibration, domain = stored["spectral"]
        self.limits, axes = np.square(domain["limits"]), domain["axes"]
        self.centre = np.array(axes["centre"], np.float32)
        self.directions = np.array(axes["directions"], np.float32).T.copy()
        self.weights = (np.maximum(axes["deviations"], LEAST_DEVIATION) ** -2).astype(np.float32)

    def familiar(self, spectra: Array) -> Array:
        offsets = np.log(spectra)
        offsets -= self.centre
        squares = np.square(offsets @ self.directions)
        left = (np.vecdot(offsets, offsets) - squares.sum(1)) / len(self.centre)
        return np.flatnonzero((squares @ self.weights <= self.limits[0]) & (left <= self.limits[1]))

    def layers(self, spectra: Array, rows: Array, limit: float) -> list[Array]:
        removed = remove_continuum(spectra, rows, self.nm, self.wanted)
        own, *folds = self.surfaces
        score, reach = own.score(removed), self.calibration * own.variance**0.5
        low, high = own.back(score - reach), own.back(score + reach)
        spread = np.std([fold.estimate(fold.score(removed)) for fold in folds], axis=0, ddof=1)
        limit_score = float(np.log(limit - own.log["origin"])) if own.log else limit
        chance = 0.5 - 0.5 * np.tanh(float(np.log(19)) / 2 * (limit_score - score) / reach)
        return [np.clip(own.estimate(score), low, high), low, high, spread, chance]


def draw(scene_path: str, model_path: str, fields_path: str, limit: float, out: Path) -> None:
    model = Model(json.loads(Path(model_path).read_text()))
    fields = json.loads(Path(fields_path).read_text())["features"]
    with rasterio.open(scene_path) as scene:
        crs, grid, shape = scene.crs, scene.transform, scene.shape
        scale, nodata = scene.scales[0], int(scene.nodata)
    rings = [field["geometry"]["coordinates"][0] for field in fields]
    corners = np.transpose(transform("EPSG:4326", crs, *np.concatenate(rings).T))
    rings = np.split(corners, np.cumsum([len(ring) for ring in rings])[:-1])
    shapes = [({"type": "Polygon", "coordinates": [r.tolist()]}, n) for n, r in enumerate(rings, 1)]
    owners = rasterize(shapes, shape, transform=grid, dtype="uint16")
    layers, local = np.full((len(LAYERS), *shape), NODATA, np.float32), threading.local()

    def draw_window(window: Window) -> Array:
        """Per field: its cells, those mapped, and the sums of their estimates and chances."""
        if not hasattr(local, "scene"):
            with rasterio.Env(GTIFF_VIRTUAL_MEM_IO="YES"):
                local.scene = rasterio.open(scene_path)
        owner = owners[window.toslices()].ravel()
        stored = local.scene.read(model.bands, window=window).reshape(len(model.bands), -1)
        kept, spectra = bare_soil(stored, scale, nodata, owner > 0, model.rules)
        rows = model.familiar(spectra)
        values, mapped = model.layers(spectra, rows, limit), kept[rows]
        block = np.full((len(LAYERS), len(owner)), NODATA, np.float32)
        block[:, mapped] = values
        layers[:, *window.toslices()] = block.reshape(-1, window.height, window.width)
        weights = [None, values[0], values[4]]
        sums = [np.bincount(owner[mapped], weight, len(fields) + 1) for weight in weights]
        return np.array([np.bincount(owner, minlength=len(fields) + 1), *sums])

    pixels = np.transpose(~grid * corners.T)
    (left, top), (right, bottom) = np.floor(pixels.min(0)), np.ceil(pixels.max(0))
    extent = Window(int(left), int(top), int(right - left), int(bottom - top))

    def write(name: str, layer: Array) -> None:
        with rasterio.open(
            out / f"{name}.tif",
            "w",
            driver="COG",
            width=extent.width,
            height=extent.height,
            count=1,
            dtype="float32",
            nodata=NODATA,
            crs=crs,
            transform=grid * rasterio.Affine.translation(left, top),
            resampling="average",
            **COG,
        ) as file:
            file.write(layer[extent.toslices()], 1)
        with open(out / f"{name}.tif", "rb") as written:
            os.fsync(written.fileno())

    windows = [
        Window(column, row, min(WINDOW[1], shape[1] - column), min(WINDOW[0], shape[0] - row))
        for row in range(0, shape[0], WINDOW[0])
        for column in range(0, shape[1], WINDOW[1])
    ]
    out.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        cells, mapped, total, over = np.sum(list(pool.map(draw_window, windows)), axis=0)[:, 1:]
    with ThreadPoolExecutor(len(LAYERS)) as pool:
        list(pool.map(write, LAYERS, layers))
    columns = {"value": total / mapped, "mapped_share": mapped / cells}
    columns["area_over_limit_ha"] = over * grid.a**2 / 1e4
    summary = {
        field["properties"]["field_id"]: {name: column[at] for name, column in columns.items()}
        for at, field in enumerate(fields)
    }
    (out / "fields.json").write_text(json.dumps(summary))


def warm_up() -> None:
    """Compiles or loads the kernels."""
    indices, nm = np.zeros(6, np.int64), np.ones(1, np.float32)
    kept, spectra = bare_soil(np.ones((1, 1), np.int16), 1.0, 0, np.ones(1, np.bool_), indices)
    removed = remove_continuum(spectra, kept, nm, indices)
    standardise(removed, indices, indices, np.ones((6, 3), np.float32))


if __name__ == "__main__":
    warm_up()
    started = time.perf_counter()
    draw(sys.argv[1], sys.argv[2], sys.argv[3], float(sys.argv[4]), Path(sys.argv[5]))
    print(time.perf_counter() - started)
