import pytest

from station.plc.missed import Missed
from station.plc.registers import PlcBlock


@pytest.mark.parametrize(
    ("last", "blind_s", "epoch", "slab", "missed"),
    [
        (7, 0.5, 1, 8, []),
        (7, 0.5, 1, 10, [8, 9]),
        (32766, 0.5, 1, 2, [32767, 1]),
        (7, 0.005, 1, 10, []),
        (7, 0.5, 2, 10, []),
        (7, 3600, 1, 5000, []),
    ],
)
def test_gap_in_the_numbers_is_slabs_only_if_the_station_was_blind_for_long_enough(last, blind_s, epoch, slab, missed):
    finder = Missed()
    assert finder.before(PlcBlock(epoch=1, slab=last), 0.005) == []
    assert finder.before(PlcBlock(epoch=1), blind_s) == []
    assert [key.slab for key in finder.before(PlcBlock(epoch=epoch, slab=slab), 0.005)] == missed
