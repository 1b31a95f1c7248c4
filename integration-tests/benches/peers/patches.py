"""Patch features and ensemble estimates on NumPy, PyWavelets, scikit-learn and XGBoost.

Usage: patches.py FOLDER. It applies the model that soilflow fitted, with the trees loaded into
scikit-learn and XGBoost, and prints the seconds that features and estimates took.
"""

import json
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pywt  # type: ignore[import-untyped]
import xgboost
from numpy.typing import NDArray
from scipy.linalg import lapack  # type: ignore[import-untyped]
from sklearn.metrics.pairwise import euclidean_distances  # type: ignore[import-untyped]
from sklearn.neighbors import (  # type: ignore[import-untyped]
    KNeighborsRegressor,
    NearestNeighbors,
)
from sklearn.tree import _tree  # type: ignore[import-untyped]
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

Array = NDArray[Any]
Learner = Callable[[Array], Array]

# Worker processes inherit these, so no pixel is sent to them.
PATCHES: list[tuple[Array, Array]] = []
# Values that are worked on at once, which stay in the cache.
CHUNK = 60_000
# From this side on, LAPACK finds five eigenvalues sooner than all.
LARGE_SIDE = 120


def largest_eigenvalues(grams: Array) -> Array:
    side = grams.shape[1]
    if side < LARGE_SIDE:
        return np.linalg.eigvalsh(grams)[:, :-6:-1]
    options = {"compute_v": 0, "range": "I", "il": side - 4, "iu": side, "overwrite_a": 1}
    return np.array(
        [lapack.dsyevr(g.T, abstol=1e-13 * g.trace(), lower=1, **options)[0][4::-1] for g in grams]
    )


def summarise(index: int) -> tuple[Array, Array, Array]:
    """A patch's mean, singular values and 4 × 4 grid. A Gram matrix is far quicker than an SVD."""
    cube, mask = PATCHES[index]
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    box = np.s_[..., rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    cube, mask = cube[box], mask[box]
    down, across = (np.eye(4)[np.arange(length) * 4 // length] for length in mask.shape)
    step = max(1, CHUNK // mask.size)
    buffer, sums, squares = np.zeros((step, *mask.shape)), [], []
    for start in range(0, len(cube), step):
        images = buffer[: min(step, len(cube) - start)]
        np.copyto(images, cube[start : start + step], where=mask)
        sums.append(down.T @ images @ across)
        wide = images if mask.shape[0] <= mask.shape[1] else images.mT
        squares.append(largest_eigenvalues(wide @ wide.mT))
    cells, counts = np.concatenate(sums).reshape(-1, 16).T, (down.T @ mask @ across).reshape(16, 1)
    mean = cells.sum(0) / counts.sum()
    grid = np.where(counts > 0, cells / np.maximum(counts, 1), mean)
    return mean, np.sqrt(np.concatenate(squares).clip(0)), grid


def describe(mean: Array, singular: Array, wavelengths_nm: Array) -> tuple[Array, Array]:
    """The spectral and the spatial features of all patches."""
    curves = [mean]
    for _ in range(3):
        curves.append(np.gradient(curves[-1], wavelengths_nm, axis=1))
    spectral = [*curves, *pywt.wavedec(mean, "dmey", level=4), np.fft.rfft(mean).view(float)]
    spatial = [singular, singular[..., 1:] / singular[..., :-1]]
    return (
        np.hstack(spectral, dtype=np.float32),
        np.hstack([part.reshape(len(mean), -1) for part in spatial], dtype=np.float32),
    )


def columns_of(nodes: list[Any]) -> tuple[Array, Array, Array, Array]:
    """A tree's children (-1 at a leaf), features, and thresholds or leaf values."""
    leaf = {"below": -1, "rest": -1, "feature": 0}
    splits = [node.get("Split") or leaf | {"threshold": node["Leaf"]} for node in nodes]
    left, right, feature = (np.array([split[key] for split in splits]) for key in leaf)
    return left, right, feature, np.array([split["threshold"] for split in splits], np.float32)


def forest(targets: list[Any], width: int) -> Learner:
    """Calls the trees themselves, which spares the checks and job queue of their estimator."""

    def load(nodes: list[Any]) -> Any:
        table = np.zeros(len(nodes), _tree.NODE_DTYPE)
        table["left_child"], table["right_child"], table["feature"], numbers = columns_of(nodes)
        table["threshold"] = np.nextafter(numbers, np.float32(-np.inf))
        tree, values = _tree.Tree(width, np.ones(1, np.intp), 1), numbers.astype(float)
        state = {"max_depth": 0, "node_count": len(nodes), "nodes": table}
        tree.__setstate__(state | {"values": values.reshape(-1, 1, 1)})
        return tree

    forests = [[load(nodes) for nodes in trees] for trees in targets]
    return lambda x: np.hstack([sum(t.predict(x) for t in trees) / len(trees) for trees in forests])


def boosting(targets: list[Any], width: int) -> Learner:
    """One booster for all targets: a small one's JSON, with its trees replaced."""
    blank = xgboost.DMatrix(np.zeros((1, width)), np.zeros((1, len(targets))))
    saved = json.loads(xgboost.train({"base_score": 0}, blank, 1).save_raw("json"))
    model = saved["learner"]["gradient_booster"]["model"]
    template, model["trees"], model["tree_info"] = model["trees"][0], [], []
    for target, (_, trees) in enumerate(targets):
        for nodes in trees:
            left, right, feature, numbers = columns_of(nodes)
            parents, splits = np.full(len(nodes), 2**31 - 1), np.flatnonzero(left >= 0)
            parents[left[splits]] = parents[right[splits]] = splits
            arrays = {"left_children": left, "right_children": right, "parents": parents}
            arrays |= {"split_indices": feature, "split_conditions": numbers}
            tree = {k: v * len(nodes) if isinstance(v, list) else v for k, v in template.items()}
            tree |= {name: array.tolist() for name, array in arrays.items()}
            tree["tree_param"] = template["tree_param"] | {"num_nodes": str(len(nodes))}
            model["trees"].append(tree | {"id": len(model["trees"])})
            model["tree_info"].append(target)
    model["gbtree_model_param"]["num_trees"] = str(len(model["trees"]))
    model["iteration_indptr"] = [0, len(model["trees"])]
    booster = xgboost.Booster(model_file=bytearray(json.dumps(saved), "utf-8"))
    starts = np.array([start for start, _ in targets])
    return lambda x: np.asarray(starts + booster.inplace_predict(x))


def linear(targets: list[Any]) -> Learner:
    intercepts, slopes = (np.array(column) for column in zip(*targets, strict=True))
    return lambda x: np.asarray(intercepts + x @ slopes.T)


def learner(kind: str, fitted: Any, width: int) -> Learner:
    """Kernel ridge takes squared distances from its training rows; the rest take a view."""
    match kind:
        case "Mean":
            return lambda _: np.array(fitted)
        case "Plsr":
            return linear(fitted)
        case "Forest":
            return forest(fitted, width)
        case "Boosting":
            return boosting(fitted, width)
        case "Knn":
            knn = KNeighborsRegressor(fitted["neighbours"], weights="distance", algorithm="brute")
            knn.fit(points(fitted["search"]), np.transpose(fitted["targets"]))
            return lambda x: np.asarray(knn.predict(x))
        case "KernelRidge":
            kernel, combine = fitted["kernel"], linear(fitted["targets"])
            return lambda d: combine(np.exp(-kernel["decay"] * d ** (kernel["power"] / 2)) + 10)
    raise ValueError(f"the peer has no {kind}")


def points(search: Any) -> Array:
    return np.array(search["points"]["data"], np.float32)


class Components:
    """Principal components of log reflectance."""

    def __init__(self, fitted: Any) -> None:
        self.centre, self.axes = np.array(fitted["centre"]), np.array(fitted["axes"])
        self.deviations = np.array(fitted["deviations"])

    def factors(self, whitening: float) -> Array:
        scaled = self.deviations**-whitening
        return np.asarray(scaled / np.linalg.norm(self.deviations * scaled))


class Model:
    """A model of targets that are never negative, all measured in the same rows."""

    def __init__(self, fitted: Any) -> None:
        self.fitted, inputs = fitted, fitted["ensemble"]["inputs"]
        self.components = Components(inputs["components"])
        self.scalers = {view: np.transpose(pairs) for view, pairs in inputs["scalers"].items()}
        self.parts, self.supports = [], {}
        for part in fitted["ensemble"]["parts"]:
            ((kind, member),), view = part["learner"].items(), part["view"]
            if kind == "KernelRidge":
                self.supports[view] = np.array(member["support"], np.float32).astype(float)
                view = f"distances in {view}"
            predict = learner(kind, member, len(inputs["scalers"]["Paper"]))
            self.parts.append((view, predict, np.array(part["outputs"])[:, 1]))
        (self.domain,) = fitted["domains"]
        self.domain_components = Components(self.domain["components"])
        self.known = NearestNeighbors(n_neighbors=1).fit(points(self.domain["known"]))

    def views(self, log: Array, spectral: Array, spatial: Array) -> dict[str, Array]:
        offsets = log - self.components.centre
        along, factors = offsets @ self.components.axes.T, self.components.factors
        views = {
            "Spectrum": offsets * factors(0)[0],
            "Broad": along * factors(0.5),
            "Fine": along * factors(0.85),
            "Shape": np.hstack([np.diff(log), np.diff(log, 2), along * factors(0)]),
            "Paper": np.hstack([spectral, spatial]),
            "Spectral": spectral,
        }
        for view, (centre, factor) in self.scalers.items():
            views[view] = ((views[view] - centre) * factor).astype(np.float32)
        for view, support in self.supports.items():
            rows = views[view].astype(float)
            views[f"distances in {view}"] = euclidean_distances(rows, support, squared=True)
        return views

    def is_familiar(self, log: Array, pixels: Array) -> Array:
        components, sizes = self.domain_components, self.fitted["pixels"]
        offsets, factors = log - components.centre, components.factors(0.5)
        along = offsets @ components.axes.T
        nearest = self.known.kneighbors((along * factors).astype(np.float32))[0][:, 0]
        left = np.sqrt(((offsets**2).sum(1) - (along**2).sum(1)).clip(0)) * factors[-1]
        is_near = np.hypot(nearest, left) <= self.domain["limit"]
        return np.asarray(is_near & (sizes["start"] <= pixels) & (pixels <= sizes["end"]))

    def estimate(self, spectral: Array, spatial: Array, pixels: Array) -> Array:
        """Per patch and target: the value, its interval, and whether it is validated."""
        log = np.log(spectral[:, : len(self.components.centre)].clip(0.005), dtype=float)
        views, is_familiar = self.views(log, spectral, spatial), self.is_familiar(log, pixels)
        mixed = sum(weights * predict(views[view]) for view, predict, weights in self.parts)
        estimates = []
        targets = zip(self.fitted["calibrations"], self.fitted["skill"], strict=True)
        for value, (calibration, skill) in zip(np.maximum(mixed, 0).T, targets, strict=True):
            interval, plausible = calibration["interval"], calibration["plausible"]
            reach = interval["half_width"] * (0.5 + 0.5 * value / interval["level"])
            is_plausible = (plausible["start"] <= value) & (value <= plausible["end"])
            validated = skill["validated"] & is_familiar & is_plausible
            estimates.append([value, (value - reach).clip(0), value + reach, validated])
        return np.transpose(estimates, (2, 0, 1))


def main() -> None:
    warnings.filterwarnings("ignore", "Level value of 4 is too high")
    folder = Path(sys.argv[1])
    wavelengths_nm, shapes, usable, reflectance = (
        np.load(folder / "new" / f"{name}.npy")
        for name in ["wavelengths", "shapes", "usable", "reflectance"]
    )
    ends = shapes.prod(1).cumsum()[:-1]
    cubes, masks = np.split(reflectance, ends * len(wavelengths_nm)), np.split(usable, ends)
    for shape, cube, mask in zip(shapes, cubes, masks, strict=True):
        PATCHES.append((cube.reshape(-1, *shape), mask.reshape(shape)))

    # A process for each core does better than threads within such small matrices.
    with multiprocessing.get_context("fork").Pool(None, threadpool_limits, [1]) as pool:
        largest_first = np.argsort(-shapes.prod(1))
        pool.map(summarise, largest_first[-8:], chunksize=1)
        started = time.perf_counter()
        summaries = pool.map(summarise, largest_first, chunksize=1)
        mean, singular, grid = (
            np.array(part)[np.argsort(largest_first)] for part in zip(*summaries, strict=True)
        )
        spectral, spatial = describe(mean, singular, wavelengths_nm)
        pixels = np.array([np.count_nonzero(mask) for mask in masks])
        feature_seconds = time.perf_counter() - started

    model = Model(json.loads((folder / "model.json").read_text()))
    # The threads of BLAS and of OpenMP would compete. OpenMP has the heavier work.
    with threadpool_limits(1, "blas"):
        model.estimate(spectral, spatial, pixels)
        started = time.perf_counter()
        estimates = model.estimate(spectral, spatial, pixels)
        print(feature_seconds, time.perf_counter() - started)
    np.save(
        folder / "peer-features.npy", np.hstack([spectral, spatial, grid.reshape(len(grid), -1)])
    )
    np.save(folder / "peer-estimates.npy", estimates)


if __name__ == "__main__":
    main()
