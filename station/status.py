"""What became of a slab. The numbers are word 8 of the station block."""

from enum import IntEnum


class Status(IntEnum):
    GRADED = 1
    GRADED_BY_PART = 2
    UNSURE = 3
    UNFAMILIAR = 4
    BAD_PICTURE = 5
    NO_PICTURE = 6
    OVER_BUDGET = 7
    NO_MODEL = 8
    COLLECTING = 9
    HELD = 10

    @property
    def graded(self) -> bool:
        """Whether the slab goes to a grade's lane. With any other status it goes to the manual lane."""
        return self <= Status.GRADED_BY_PART

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")
