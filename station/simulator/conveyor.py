"""The belt, with no clock. Distances are in seconds of travel at full speed, counted from the camera zone's start."""

from collections import deque
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Piece:
    """A slab as stone. Its number is the truth; the PLC's name for it is another thing."""

    number: int
    product: int
    entered: float  # How far the belt had run when the piece entered the camera zone.


@dataclass
class Conveyor:
    zone: float  # The stretch in which a piece is fully in view.
    gate: float
    in_place: float = 0.0  # Where a hardware trigger may fire.

    def __post_init__(self) -> None:
        self.travelled = 0.0
        self.pieces: deque[Piece] = deque()
        self._count = 0

    def put(self, product: int) -> Piece:
        """Lay a piece at the start of the zone."""
        self._count += 1
        self.pieces.append(Piece(self._count, product, self.travelled))
        return self.pieces[-1]

    def move(self, distance: float) -> list[Piece]:
        """Run the belt, and return the pieces that reach the gate."""
        self.travelled += distance
        arrived = []
        while self.pieces and self.position(self.pieces[0]) >= self.gate:
            arrived.append(self.pieces.popleft())
        return arrived

    def position(self, piece: Piece) -> float:
        return self.travelled - piece.entered

    def in_zone(self) -> list[Piece]:
        return [piece for piece in self.pieces if self.travelled - piece.entered < self.zone]
