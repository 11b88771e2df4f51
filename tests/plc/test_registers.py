import re
from pathlib import Path

import pytest

from station.config import PLC_BLOCK_WORDS, STATION_BLOCK_WORDS
from station.plc.registers import (
    PlcBlock,
    StationBlock,
    check_word,
    decode_plc,
    decode_station,
    encode,
    step,
    why_ignored,
)
from station.status import Status
from tests.plc.wires import PLC_WORDS, STATION_WORDS

PAGE = Path(__file__).parents[2] / "docs" / "plc.md"


def checked(words):
    return [*words, check_word(words)]


def test_documented_example_has_the_documented_check_word():
    block = PlcBlock(beat=7, beat_echo=5, epoch=1, slab=42, product=1, ack_slab=41, ack_verdict=1, unanswered=0)
    assert encode(block) == [20481, 7, 5, 1, 42, 1, 41, 1, 0, 32135]
    assert decode_plc(encode(block)) == block


def test_layout_is_that_of_version_1():
    assert " ".join(PlcBlock._fields) == "beat beat_echo epoch slab product ack_slab ack_verdict unanswered"
    assert " ".join(StationBlock._fields) == (
        "beat state alarm armed_epoch armed_slab result_epoch result_slab status grade confidence latency_ms product"
    )
    assert (len(PLC_WORDS), len(STATION_WORDS), STATION_WORDS[0]) == (PLC_BLOCK_WORDS, STATION_BLOCK_WORDS, 21249)


def test_counters_wrap_to_one():
    assert [step(0), step(1), step(32766), step(32767)] == [1, 2, 32767, 1]


@pytest.mark.parametrize(("words", "decode"), [(PLC_WORDS, decode_plc), (STATION_WORDS, decode_station)])
def test_block_with_any_one_bit_wrong_is_ignored(words, decode):
    assert decode(words)
    for at in range(len(words)):
        for bit in range(16):
            assert decode([*words[:at], words[at] ^ 1 << bit, *words[at + 1 :]]) is None


@pytest.mark.parametrize(
    "block",
    [
        PlcBlock(beat=32768),
        PlcBlock(ack_verdict=3),
        PlcBlock(epoch=0, slab=5),
        StationBlock(state=4),
        StationBlock(status=11),
        StationBlock(confidence=10001),
    ],
)
def test_block_with_a_value_out_of_range_is_ignored(block):
    assert decode_plc(encode(block)) is None
    assert decode_station(encode(block)) is None


@pytest.mark.parametrize(
    ("words", "likely"),
    [
        ([0, 0, *PLC_WORDS[:-2]], "read_address is probably 52"),
        ([*PLC_WORDS[1:], 0], "read_address is probably 49"),
        (STATION_WORDS[:10], "probably swapped"),
        ([word >> 8 | (word & 255) << 8 for word in PLC_WORDS], "byte order"),
        ([0] * 10, "the PLC program has not run"),
        (checked([12345, *PLC_WORDS[1:-1]]), "the magic word is 12345"),
        ([*PLC_WORDS[:-1], 1], "DINT"),
        (encode(PlcBlock(ack_verdict=3)), "out of range"),
        (list(range(1, 11)), "read_address or unit is probably wrong"),
    ],
)
def test_ignored_block_is_explained_by_its_likeliest_cause(words, likely):
    assert decode_plc(words) is None
    assert likely in why_ignored(words, 50)


def test_every_status_is_documented():
    page = PAGE.read_text(encoding="utf-8")
    assert all(re.search(rf"^\| {status.value} \| {status.words} \|", page, re.MULTILINE) for status in Status)
