"""Training the photo model, and classifying with it.

Needs `SOILFLOW_TEST_DATA`, and downloads ResNet18. The network's work is the same for any photo.
"""

import shutil
from pathlib import Path

import numpy as np
import year
from harness import RUNS, Farm, Result, median, scratch
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from zones import run_once, test_data

PHOTOS = 600
MOST_TRAINING_SECONDS = 600
LEAST_A_SECOND = 15


def write_photo(path: Path, random: np.random.Generator) -> None:
    """Brown soil in clods, at the middle of the first field."""
    clods = np.kron(random.uniform(0.8, 1.2, (12, 12, 1)), np.ones((4, 4, 1)))
    pixels = clods * [170, 130, 90] * 0.7 * random.uniform(0.95, 1.05)
    lon, lat = ((angle // 1, angle * 60 % 60 // 1, angle * 3600 % 60) for angle in year.centre(0))
    exif = Image.Exif()
    exif[IFD.Exif] = {
        Base.DateTimeOriginal: "2026:03:10 12:00:00",
        Base.OffsetTimeOriginal: "+00:00",
    }
    exif[IFD.GPSInfo] = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: lat,
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: lon,
    }
    Image.fromarray(pixels.astype(np.uint8)).save(path, exif=exif, quality=90)


def run() -> list[Result]:
    random, costs = np.random.default_rng(1), []
    with scratch() as folder:
        trained = Farm.new(folder / "trained")
        # Once only: it takes minutes.
        training = trained.run("train", "photos", test_data("field/soil-photos-7class"))
        trained.write("fields.geojson", year.fields(1))
        inbox = trained.root / "inbox/photos"
        inbox.mkdir(parents=True, exist_ok=True)
        for number in range(PHOTOS):
            write_photo(inbox / f"{number}.jpg", random)
        for number in range(RUNS):
            farm = Farm(shutil.copytree(trained.root, folder / str(number)))
            costs.append(run_once(farm))
            if (
                done := farm.count("photos WHERE class IS NOT NULL AND field_id = 'f00'")
            ) != PHOTOS:
                raise RuntimeError(f"{done} of {PHOTOS} photos were placed and classified")
    cost = median(costs)
    rate = PHOTOS / cost.seconds
    return [
        Result(
            "Training the photo model",
            f"{training.seconds:.0f} s and {training.peak_mib:.0f} MiB",
            f"< {MOST_TRAINING_SECONDS} s",
            training.seconds < MOST_TRAINING_SECONDS,
        ),
        Result(
            "Classifying photos",
            f"{rate:.1f} a second in {cost.peak_mib:.0f} MiB",
            f"≥ {LEAST_A_SECOND} a second",
            rate >= LEAST_A_SECOND,
        ),
    ]
