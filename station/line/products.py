"""The model that grades each product, and the lanes of its grades."""

from dataclasses import dataclass

from station.config import Device, Product
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.decision import Decision
from station.grading.grader import Grader
from station.plc.slab import Answer


@dataclass(frozen=True)
class RunningModel:
    grader: Grader
    product: Product

    def answer(self, decision: Decision) -> Answer:
        # By name, so that the order of a model's classes cannot move a slab.
        lane = 0 if decision.grade is None else self.product.lanes[decision.grade]
        return Answer(decision.status, decision.reason, lane, decision.confidence)


def check_fit(bundle: Bundle, number: int, product: Product) -> None:
    if set(bundle.grades) != set(product.lanes):
        raise InputError(
            f"{product.model} has the grades {', '.join(bundle.grades)}, but the lanes of product {number} are for "
            f"{', '.join(product.lanes)}. Make the names the same, or use this product's own model."
        )
    if (product.min_members or 0) > (members := len(bundle.manifest.members)):
        raise InputError(f"{product.model} has {members} members, so lower min_members of product {number}.")


def warm_grader(bundle: Bundle, device: Device) -> Grader:
    grader = Grader(bundle, device)
    grader.warm()
    return grader
