"""Classical features of a picture, for the label check and the study's baselines."""

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from station.grading.familiarity import Floats
from station.imaging.pictures import Frame
from station.imaging.prepare import resize

_SIZE = (256, 128)
_RINGS = ((8, 1), (16, 2), (24, 3))


def lbp_histograms(picture: Frame) -> Floats:
    """The shares of the uniform local binary patterns on three rings: 54 numbers."""
    grey = cv2.cvtColor(resize(picture, _SIZE), cv2.COLOR_BGR2GRAY)
    codes = {points: local_binary_pattern(grey, points, radius, "uniform") for points, radius in _RINGS}
    counts = [np.bincount(own.astype(np.intp).ravel(), minlength=points + 2) for points, own in codes.items()]
    return np.asarray(np.concatenate(counts) / grey.size, np.float32)


def describe(picture: Frame) -> Floats:
    """The LBP histograms, and each colour's mean and spread."""
    return np.concatenate([lbp_histograms(picture), np.ravel(cv2.meanStdDev(picture))], dtype=np.float32)
