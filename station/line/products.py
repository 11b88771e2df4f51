"""The model that grades each product, and the lanes of its grades."""

from dataclasses import dataclass

from station.config import Product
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
