"""The model that grades each product, and the lanes of its grades."""

from dataclasses import dataclass

from station.config import Device, Product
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


def warm_grader(bundle: Bundle, device: Device) -> Grader:
    grader = Grader(bundle, device)
    grader.warm()
    return grader
