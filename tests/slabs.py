"""Small folders of graded pictures that are quick to make and easy to learn."""

import cv2
import numpy as np


def small_slab(grade: int, seed: int):
    """Its veins are its own, and its grade shows in its grain and its brightness."""
    rng = np.random.default_rng([grade, seed])
    veins = cv2.resize(rng.normal(0, 18, (20, 40)), (256, 128), interpolation=cv2.INTER_CUBIC)
    grey = 100 + 35 * grade + veins + rng.normal(0, 0.3 + 6 * grade, veins.shape)
    return np.clip(grey, 0, 255).astype(np.uint8)[..., None].repeat(3, 2)


def write_slabs(folder, grades=("A", "B"), each=8):
    for number, grade in enumerate(grades):
        (folder / grade).mkdir(parents=True)
        for seed in range(each):
            cv2.imwrite(str(folder / grade / f"{seed}.png"), small_slab(number, seed))
    return folder
