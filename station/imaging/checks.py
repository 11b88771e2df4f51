"""Whether a picture is fit to grade: a few measures, and the limits that training learns for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import model_validator

from station.config import Table
from station.imaging.pictures import Frame, as_frame
from station.imaging.prepare import resize

Measure = Literal["brightness", "glare", "contrast", "sharpness", "shadow"]

# Small enough that the camera's resolution, its grain and JPEG compression make no difference.
_SIZE = (256, 128)
_BURNT_OUT = 250


class Range(Table):
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low is above high, so every picture would be refused")
        return self


@dataclass(frozen=True)
class Check:
    """One limit. It is learned as `factor * edge + slack`, where `edge` is the furthest that good pictures go."""

    measure: Measure
    side: Literal["low", "high"]
    factor: float
    slack: float
    reason: str


# The first that fails gives the reason, so causes that upset every measure come first.
CHECKS = (
    Check("sharpness", "high", 1.3, 0, "noise: the picture is all grain"),
    Check("brightness", "low", 0.75, 0, "too dark: lamp failure, or no slab in view"),
    Check("glare", "high", 1.2, 0.03, "glare: too much of the picture is burnt out"),
    Check("brightness", "high", 1.2, 0, "too bright: glare, or the exposure has changed"),
    Check("contrast", "low", 0.5, 0, "no pattern: empty belt, or a covered lens"),
    Check("shadow", "high", 1.15, 0.03, "dark patch: dirty lens, or something on the slab"),
    Check("sharpness", "low", 0.85, 0, "blurred: the lens is out of focus or misted"),
)


def measure(picture: Frame) -> dict[str, float]:
    """Brightness is in grey levels and glare is a share of the pixels. The rest are ratios, so light cancels out."""
    small = resize(as_frame(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)), _SIZE)
    grey = small.astype(np.float32)
    soft = cv2.blur(grey, (3, 3))
    patches = cv2.blur(grey, (11, 11))
    surroundings = cv2.blur(grey, (61, 61))
    brightness = cv2.mean(small)[0]
    fine = cv2.mean(cv2.absdiff(grey, soft))[0]
    coarse = cv2.mean(cv2.absdiff(soft, patches))[0]
    return {
        "brightness": brightness,
        "glare": float(np.count_nonzero(small >= _BURNT_OUT) / small.size),
        "contrast": coarse / (brightness + 1),
        # The added grey level keeps the grain of a blank picture from counting as detail.
        "sharpness": fine / (coarse + 0.5),
        "shadow": 1 - float(((patches + 1) / (surroundings + 1)).min()),
    }


def find_flaw(readings: Mapping[str, float], limits: Mapping[Measure, Range]) -> str | None:
    """Why a picture is unfit to grade, or None."""
    for check in CHECKS:
        limit = getattr(limits.get(check.measure), check.side, None)
        value = readings[check.measure]
        if limit is not None and (value < limit if check.side == "low" else value > limit):
            return f"{check.reason} ({check.measure} {value:.3g}, limit {limit:.3g})"
    return None


def learn_limits(readings: Sequence[Mapping[str, float]]) -> dict[Measure, Range]:
    """Limits a margin beyond nearly all of these pictures: a stray bad one among them must not switch a check off."""
    sides: dict[Measure, dict[str, float]] = {}
    for check in CHECKS:
        edge = np.quantile([reading[check.measure] for reading in readings], 0.01 if check.side == "low" else 0.99)
        sides.setdefault(check.measure, {})[check.side] = round(check.factor * float(edge) + check.slack, 5)
    return {name: Range(**limits) for name, limits in sides.items()}
