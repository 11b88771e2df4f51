"""Retrain the model that a product is running."""

from pathlib import Path

from station.config import Config
from station.control.models import standing
from station.control.steering import read_steering
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.learning.progress import Progress, silently
from station.learning.retraining.outcome import Outcome
from station.learning.retraining.retrain import retrain


def retrain_product(config: Config, product: int, out: Path, progress: Progress = silently) -> Outcome:
    """The line is left as it is: only the model-change path puts the result to work."""
    for number, each in config.products.items():
        if each.model and out.resolve().is_relative_to(each.model.resolve()):
            raise InputError(
                f"Writing to {out} would change the configured model of product {number}. "
                "Give another --out, and add --install to put the result on the line."
            )
    if (folder := standing(config, product).folder) is None:
        raise InputError(
            f"Product {product} has no model to retrain. Write its reviewed slabs with `station data export`, "
            "and make the first model with `station train`."
        )
    state_dir = config.line.state_dir
    least = read_steering(state_dir).min_confidence.get(product, config.products[product].min_confidence)
    return retrain(load_bundle(folder), state_dir, product, out, config.camera.framing, least, progress)
