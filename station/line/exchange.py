"""The PLC thread: polls the PLC, keeps the deadline, and writes the station block."""

import time
from collections.abc import Callable

from station.alarms import Alarm
from station.config import PlcSettings
from station.line.annunciator import Annunciator
from station.line.loop import Loop
from station.line.switchboard import Switchboard
from station.plc.handshake import Handshake
from station.plc.link import Blocks, LinkError, MisaddressedError, open_link
from station.plc.registers import PlcBlock, decode_plc, encode, why_ignored

# A PLC that is restarting or overloaded is not helped by more connections.
RETRY_S = 0.02
IDLE_AFTER_S = 2.0
# A PLC that has just come back gets this long to show that its beat moves.
FIRST_BEAT_S = 0.3
LINK_ALARMS = (Alarm.PLC_UNREACHABLE, Alarm.PLC_MISADDRESSED, Alarm.PLC_STOPPED, Alarm.PLC_DEAF)
_UNHEARD = (Alarm.PLC_UNREACHABLE.code, Alarm.PLC_MISADDRESSED.code)


class Exchange(Loop):
    def __init__(
        self, settings: PlcSettings, board: Switchboard, alarms: Annunciator, on_first: Callable[[PlcBlock], None]
    ) -> None:
        super().__init__("plc")
        self._settings = settings
        self._board = board
        self._alarms = alarms
        self._on_first = on_first
        self._link = open_link(settings, Blocks.of_station(settings))
        self.words: tuple[list[int], list[int]] = ([], [])  # The latest that were read, and written.
        self._read_due = 0.0
        self._back_at = 0.0
        self._slab_seen_at = time.monotonic()
        self._read_error: LinkError | None = None
        self._write_error: LinkError | None = None
        self._well_at = time.monotonic()
        self._plc_moved_at = self._well_at

    def step(self) -> None:
        self._board.news.clear()
        if time.monotonic() >= self._read_due:
            self._read()
        next_moment = self._write()
        self._board.news.wait(min(self._read_due, next_moment) - time.monotonic())

    def finish(self) -> None:
        with self._board.turn() as (handshake, now):
            handshake.forget("the station stopped", now)
        self._write()
        if self._settings.role == "server":
            time.sleep(0.15)  # The PLC has yet to fetch that last block.
        self._link.close()

    def _read(self) -> None:
        plc, now = self._settings, time.monotonic()
        idle = now - self._slab_seen_at > IDLE_AFTER_S
        self._read_due = now + (max(plc.idle_poll_ms, plc.poll_ms) if idle else plc.poll_ms) / 1000
        try:
            words = self._link.read()
        except LinkError as error:
            self._read_error, self._read_due = error, time.monotonic() + RETRY_S
            return
        self.words = (words, self.words[1])
        if (block := decode_plc(words)) is None:
            self._read_error = MisaddressedError(why_ignored(words, self._settings.read_address))
            return
        # A torn block now and then is part of the protocol, but a failed request is worth a warning.
        if self._read_error and not isinstance(self._read_error, MisaddressedError):
            self._warn(self._read_error)
        if self._read_error:
            self._back_at = now
        self._read_error = None
        with self._board.turn(wake=False) as (handshake, now):
            if handshake.block is None:
                self._on_first(block)
            handshake.read(block, now)
            if block.slab or handshake.results.owed:
                self._slab_seen_at = now
                self._read_due = min(self._read_due, now + plc.poll_ms / 1000)

    def _write(self) -> float:
        with self._board.turn(wake=False) as (handshake, now):
            self._diagnose(handshake, now)
            # While requests fail, a result is kept back: it may yet have to say "over budget".
            if self._read_error and not isinstance(self._read_error, MisaddressedError):
                handshake.advance(now)
                block = None
            else:
                block = handshake.write(now, self._alarms.code)
            next_moment = handshake.results.next_moment(now)
            answered = handshake.results.owed[0] if block and block.result_slab else None
        if block:
            try:
                self._link.write(words := encode(block))
                self.words = (self.words[0], words)
                self._write_error = None
                if answered and answered.written_at is None:
                    answered.written_at = time.monotonic()
            except LinkError as error:
                self._write_error = error
                self._warn(error)
        return next_moment

    def _warn(self, error: LinkError) -> None:
        if time.monotonic() - self._well_at < self._settings.silence_s / 2:
            self._alarms.event(Alarm.PLC_UNSTEADY, str(error))

    def _diagnose(self, handshake: Handshake, now: float) -> None:
        """Raise the one alarm that best explains a dead link."""
        alarm: Alarm | None = None
        error = self._read_error or self._write_error
        silence_s = self._settings.silence_s
        if not handshake.pulse.alive(now):
            self._plc_moved_at = now
            if not self._read_error and now - self._back_at < FIRST_BEAT_S and self._alarms.code in _UNHEARD:
                return
            # Once the beat has been seen to move, a dead pulse has already waited out the silence.
            if handshake.pulse.has_moved or now - self._well_at > silence_s:
                alarm = _alarm_for(self._read_error) if self._read_error else Alarm.PLC_STOPPED
        elif handshake.echo.alive(now):
            self._well_at = now
        elif now - self._plc_moved_at > silence_s:
            alarm = _alarm_for(error) if error else Alarm.PLC_DEAF
        for each in LINK_ALARMS:
            self._alarms.follow(each, str(error or "") if each is alarm else None)
        owed = handshake.results.owed
        if not alarm and owed and (sent_at := owed[0].sent_at) and now - sent_at > 2 * silence_s:
            self._alarms.event(Alarm.RESULT_REFUSED, f"the result for slab {owed[0].key.slab} is not acknowledged")


def _alarm_for(error: LinkError) -> Alarm:
    return Alarm.PLC_MISADDRESSED if isinstance(error, MisaddressedError) else Alarm.PLC_UNREACHABLE
