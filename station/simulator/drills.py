"""Every drill: its fault, and what the station must do about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from station.alarms import Alarm
from station.plc.registers import LARGEST
from station.simulator import faults
from station.simulator.faults import Fault, in_cable, in_pictures, in_plc, in_station, plc_set_up, products
from station.simulator.slabs import spoil
from station.status import Status

RECOVER_S = 2.0
RESTART_S = 5.0


@dataclass(frozen=True)
class Drill:
    name: str
    fault: Fault
    # While the fault lasts: no slab may get a grade, some must, or either is right.
    slabs: Literal["manual", "graded", "either"]
    alarm: Alarm | None = None
    says: str = ""  # Words that the alarm's detail must hold.
    statuses: tuple[Status, ...] = ()  # One of these must reach the PLC.
    at_start: bool = False
    lasts_s: float = 2.0
    restarts: bool = False  # Whether the station's process ends.
    loses_log: bool = False
    logs_all: bool = False  # Whether even the slabs that the station never saw must have their rows.
    setup: Mapping[str, Any] = field(default_factory=dict)  # Fields of `Setup`.

    @property
    def recover_s(self) -> float:
        return RESTART_S if self.restarts else RECOVER_S


def _picture(name: str, how: str, alarm: Alarm | None = None) -> Drill:
    refusals = (Status.BAD_PICTURE, Status.UNFAMILIAR)
    return Drill(f"picture-{name}", in_pictures(partial(spoil, how=how)), "manual", alarm, statuses=refusals)


_CABLE = {"cable": True}
_NEAR_WRAP = {"first_count": LARGEST - 6}
_NO_MODEL, _NO_PICTURE, _BAD_PICTURE = (Status.NO_MODEL,), (Status.NO_PICTURE,), (Status.BAD_PICTURE,)

DRILLS = (
    Drill("camera-absent", in_station("unplugged"), "manual", Alarm.CAMERA_MISSING, at_start=True),
    Drill("camera-unplugged", in_station("unplugged"), "manual", Alarm.CAMERA_MISSING),
    Drill("camera-failed-grabs", in_station("failed grabs"), "manual", Alarm.FRAME_LOST, statuses=_NO_PICTURE),
    Drill("camera-lost-frames", in_station("lost frames"), "manual", Alarm.FRAME_LOST),
    Drill("camera-extra-frames", in_station("extra frames"), "either", Alarm.FRAME_UNASKED),
    Drill("camera-late-frames", in_station("late frames"), "manual", Alarm.FRAME_UNASKED),
    Drill("camera-frozen", in_station("frozen"), "manual", Alarm.FRAME_FROZEN, statuses=_BAD_PICTURE),
    Drill("camera-wrong-size", in_pictures(lambda frame: frame[:400, :640]), "manual", Alarm.FRAME_SIZE, "640x400"),
    _picture("lamp-failure", "lamp failure", Alarm.BAD_PICTURES),
    _picture("glare", "glare"),
    _picture("empty-belt", "empty belt", Alarm.BAD_PICTURES),
    _picture("blurred-lens", "blurred lens"),
    _picture("dirty-lens", "dirty lens"),
    _picture("other-stone", "other stone"),
    _picture("flood", "noise", Alarm.MANUAL_FLOODED),
    Drill("plc-absent", in_plc("powered", False), "manual", Alarm.PLC_UNREACHABLE, at_start=True),
    Drill("plc-restarted", in_plc("powered", False), "manual", Alarm.PLC_UNREACHABLE),
    Drill("plc-quick-restart", in_plc("powered", False), "either", lasts_s=0.1),
    Drill("plc-stopped", in_plc("running", False), "manual", Alarm.PLC_STOPPED),
    Drill("plc-silent", in_cable("pulled"), "manual", Alarm.PLC_UNREACHABLE, logs_all=True, setup=_CABLE),
    Drill("plc-slow", in_cable("slow"), "either", setup=_CABLE),
    Drill("plc-late-replies", in_cable("late"), "either", Alarm.PLC_UNSTEADY, setup=_CABLE),
    Drill("plc-cut-replies", in_cable("cut short"), "either", Alarm.PLC_UNSTEADY, setup=_CABLE),
    Drill("plc-exception-replies", in_cable("exception"), "graded", Alarm.PLC_UNSTEADY, "exception", setup=_CABLE),
    Drill("plc-torn-blocks", faults.torn_blocks, "graded"),
    Drill("plc-wrong-address", plc_set_up(read_address=40), "manual", Alarm.PLC_MISADDRESSED, "read_address"),
    Drill("plc-wrong-unit", plc_set_up(unit=2), "manual", Alarm.PLC_MISADDRESSED, "unit"),
    Drill("plc-wrong-magic", in_plc("publish", faults.wrong_magic), "manual", Alarm.PLC_MISADDRESSED, "magic"),
    Drill("plc-counter-wrap", faults.nothing, "graded", lasts_s=3, setup=_NEAR_WRAP),
    Drill("plc-unknown-product", products(9), "manual", Alarm.UNKNOWN_PRODUCT, statuses=_NO_MODEL),
    Drill("plc-product-change", products(2, 1), "graded", setup={"products": 2}),
    Drill("plc-as-client", in_plc("powered", False), "manual", Alarm.PLC_UNREACHABLE, setup={"station_serves": True}),
    Drill("member-raises", in_station("member raises"), "manual", Alarm.MEMBER_FAILED, statuses=_NO_MODEL),
    Drill("member-nan", in_station("member gives NaN"), "manual", Alarm.MEMBER_FAILED, statuses=_NO_MODEL),
    Drill("member-hangs", faults.hung_member, "manual", Alarm.MEMBER_HUNG, lasts_s=1, restarts=True),
    Drill("station-starved", faults.starved_cpu, "either", logs_all=True),
    Drill("station-burst", in_plc("speed", 6.0), "either"),
    Drill("station-clock-forward", in_station("clock forward"), "graded"),
    Drill("station-clock-back", in_station("clock back"), "graded"),
    Drill("station-killed", faults.killed, "either", lasts_s=0, restarts=True),
    Drill("station-twice", faults.second_station, "graded"),
    Drill("disk-full", in_station("full disk"), "graded", Alarm.CANNOT_RECORD),
    Drill("disk-stalled", in_station("stalled disk"), "graded", Alarm.CANNOT_RECORD),
    Drill("disk-read-only", in_station("read-only disk"), "graded", Alarm.CANNOT_RECORD),
    Drill(
        "disk-damaged-log", faults.damaged_log, "either", Alarm.LOG_SET_ASIDE, lasts_s=0, loses_log=True, restarts=True
    ),
)
