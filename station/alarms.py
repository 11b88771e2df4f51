"""Every alarm. This table gives the PLC its codes, the log its words and the manual its page."""

from enum import Enum, IntEnum


class Gravity(IntEnum):
    WARNING = 1  # Slabs are graded.
    ERROR = 2  # Some slabs go to the manual lane, or are not recorded.
    FAULT = 3  # No slab is graded.


WARNING, ERROR, FAULT = Gravity


class Alarm(Enum):
    def __init__(self, code: int, gravity: Gravity, cause: str, action: str) -> None:
        self.code = code
        self.gravity = gravity
        self.cause = cause
        self.action = action

    PLC_UNREACHABLE = (
        101,
        FAULT,
        "The PLC does not answer.",
        "Check the PLC's power and cable, then `host`, `port` and `unit` under `[plc]`.",
    )
    PLC_MISADDRESSED = (
        102,
        FAULT,
        "The PLC answers, but not with its block.",
        "Follow the alarm's detail, which names the likely setting. Addresses count from 0.",
    )
    PLC_STOPPED = (
        103,
        FAULT,
        "The PLC's beat stands still.",
        "Put the PLC in RUN, and check that it calls the handshake in every scan.",
    )
    PLC_DEAF = (
        104,
        FAULT,
        "The PLC does not echo the station's beat.",
        "Check `write_address`, and that the PLC program reads and checks the station block.",
    )
    PLC_UNSTEADY = (
        105,
        WARNING,
        "Some Modbus requests fail.",
        "Check the cable, its shield and the PLC's communication load.",
    )
    RESULT_REFUSED = (
        106,
        ERROR,
        "The PLC refused a result, or has not acknowledged it.",
        "Check that `budget_ms` is shorter than a slab's way from camera to gate, then how the PLC takes results.",
    )
    UNKNOWN_PRODUCT = (
        107,
        ERROR,
        "The PLC named a product that the station does not know.",
        "Select another product at the PLC, or add this one under `[products]` and restart the station.",
    )
    CAMERA_MISSING = (
        201,
        FAULT,
        "The camera cannot be used.",
        "Follow the alarm's detail, and check the camera's power and cable. The station reconnects by itself.",
    )
    FRAME_LOST = (
        202,
        ERROR,
        "A slab's frame was lost, damaged or late.",
        "Check the trigger wire and the camera's cable, and that each slab is alone in the zone for long enough.",
    )
    FRAME_UNASKED = (
        203,
        ERROR,
        "The camera sent a frame that nobody asked for.",
        "Check the trigger wire for noise. If a machine triggers itself, set `quiet_s` below its time between slabs.",
    )
    FRAME_FROZEN = (
        204,
        ERROR,
        "The camera sent the same frame again.",
        "Switch the camera off and on, and check that its test picture is off.",
    )
    FRAME_SIZE = (
        205,
        ERROR,
        "A frame has the wrong size.",
        "Compare `width` and `height` under `[camera]` with the camera's own settings.",
    )
    BAD_PICTURES = (
        206,
        ERROR,
        "Three pictures in a row were unusable.",
        "Check the lamp, clean the lens, and check that the slab is in view at the trigger.",
    )
    MEMBER_FAILED = (
        301,
        ERROR,
        "A network of the model failed.",
        "Restart the station. If the alarm comes back, go back to the previous model.",
    )
    MEMBER_HUNG = (
        302,
        FAULT,
        "A network of the model hangs, so the station is restarting.",
        "Nothing, if it happens once. Otherwise go back to the previous model, and check the GPU's driver.",
    )
    OVER_BUDGET = (
        303,
        ERROR,
        "A slab was not graded within the budget.",
        "Stop other programs on the PC, or slow the belt. `station log --json` shows which stage took the time.",
    )
    MODEL_REFUSED = (
        304,
        WARNING,
        "A new model was refused. The last good one goes on grading.",
        "Follow the alarm's detail, then copy the right files again. `station model check` shows every check.",
    )
    MODEL_INCOMPLETE = (
        305,
        WARNING,
        "Only part of a new model has arrived. The last good one goes on grading.",
        "Copy the rest of its folder. To run the files as they are, use `station model install --yes`.",
    )
    MODEL_STORE = (
        306,
        WARNING,
        "The station's own copy of a model cannot be written or read. Sorting goes on.",
        "Follow the alarm's detail, check the disk of `state_dir`, and see what runs with `station model list`.",
    )
    CANNOT_RECORD = (
        401,
        ERROR,
        "Decisions cannot be stored. Sorting goes on.",
        "Free space on the disk of `state_dir`, or replace the disk.",
    )
    CANNOT_KEEP_PICTURES = (
        402,
        WARNING,
        "Pictures cannot be stored. Sorting goes on.",
        "Free space on the disk of `state_dir`, or replace the disk.",
    )
    LOG_SET_ASIDE = (
        403,
        WARNING,
        "A damaged decision log was set aside, and a new one begun.",
        "Check the disk, then move the damaged files out of `state_dir`. `sqlite3 FILE .recover` reads what is left.",
    )
    BACKUP_FAILED = (
        404,
        WARNING,
        "The backup failed, or has not run for two days.",
        "Check the disk of `folder` under `[backup]`, then run `station backup`.",
    )
    MANUAL_FLOODED = (
        501,
        WARNING,
        "Over half of the last 50 slabs went to the manual lane.",
        "Read their reasons with `station log`, and check that the PLC names the right product.",
    )
    LIGHT_DRIFT = (
        502,
        WARNING,
        "Pictures are darker or brighter than when this model began.",
        "Clean the lens and the lamp's cover, or replace the lamp.",
    )
    CONFIDENCE_DRIFT = (
        503,
        WARNING,
        "The model is less sure than when it began.",
        "Check the light. If the stone has changed, train the model again.",
    )
    GRADE_DRIFT = (
        504,
        WARNING,
        "The mix of grades differs from when this model began.",
        "Check some sorted slabs by eye. A new block can explain it.",
    )
