"""Any maker's GenICam camera, through harvesters and the maker's GenTL producer (a .cti file)."""

import logging
import signal
import threading
import time
from contextlib import suppress
from typing import Any

from genicam import genapi, gentl
from harvesters.core import Harvester, ParameterKey, ParameterSet

from station.camera.features import BUFFERS, FeatureCamera
from station.camera.pixels import FORMATS, unpack
from station.camera.source import CameraError, Grab
from station.config import GenicamSettings

# The binding keeps Python's lock while it waits, which would stall the PLC's thread. So the waiting is done here.
POLL_S = 0.0005
FETCH_S = 0.05
# A producer need not report a pulled cable, so an idle camera is asked for a register this often.
PROBE_S = 0.5

# Every fault becomes a CameraError, and harvesters would print a traceback besides, five times a second.
_QUIET = logging.Logger("harvesters", logging.CRITICAL)


class GenicamCamera(FeatureCamera):
    errors = (genapi.GenericException, gentl.GenericException)
    elsewhere = "the camera's start-up user set"
    _settings: GenicamSettings

    def __init__(self, settings: GenicamSettings) -> None:
        super().__init__(settings)
        self.device: Any = None
        self._harvester: Any = None
        self._pixel_format = ""
        self._heard = 0.0

    def open(self) -> None:
        wanted = self._settings
        with self._doing("cannot be opened"):
            self._connect()
        self._configure(wanted.pixel_format, wanted.width, wanted.height)
        with self._doing("cannot start its stream"):
            self._pixel_format = self.read("PixelFormat")
            if self._pixel_format not in FORMATS:
                usable = ", ".join(name for name in self.choices("PixelFormat") if name in FORMATS)
                raise CameraError(f"{self._pixel_format} cannot be read. Set pixel_format to one of: {usable}.")
            if self.writable("AcquisitionMode"):
                self._set("Continuous", "AcquisitionMode")
            self.device.num_buffers = max(BUFFERS, self.device.min_num_buffers)
            self.device.start()

    def trigger(self) -> None:
        with self._doing("does not take the trigger"):
            self.execute("TriggerSoftware")

    def grab(self, wait_s: float) -> Grab | None:
        give_up = time.monotonic() + wait_s
        with self._doing("was unplugged or stopped sending"):
            while not self.device.data_streams[0].num_awaiting_delivery:
                if time.monotonic() > self._heard + PROBE_S:
                    self.read("Width")
                    self._heard = time.monotonic()
                if time.monotonic() >= give_up:
                    return None
                time.sleep(POLL_S)
            # Raw, because harvesters' own arrays keep the padding of each row.
            if (buffer := self.device.try_fetch(timeout=FETCH_S, is_raw=True)) is None:
                return Grab(None, None, "the grab failed: incomplete frame")
            try:
                return self._copy(buffer)
            finally:
                buffer.parent.queue_buffer(buffer)

    def restart(self) -> None:
        with self._doing("cannot restart its stream"):
            self.device.stop()
            self.device.start()

    def close(self) -> None:
        harvester, self._harvester, self.device, self._clock = self._harvester, None, None, None
        if harvester is not None:
            while harvester.image_acquirers:
                # Apart, so that a camera that is gone cannot keep the producer from being released.
                # Leaving its `with` frees it, whereas after `destroy` it would stay in memory.
                with suppress(*self.errors), harvester.image_acquirers.pop():
                    pass
            with suppress(*self.errors):
                harvester.reset()

    def writable(self, name: str) -> bool:
        return bool(self.device.remote_device.node_map.has_node(name) and genapi.is_writable(self.node(name)))

    def read(self, name: str) -> Any:
        node = self.node(name)
        return node.value if isinstance(node, genapi.IEnumeration) else node.get_value(ignore_cache=True)

    def write(self, name: str, value: str | float) -> None:
        # As text, because makers differ on whether a time is a whole number.
        self.node(name).from_string(str(value).removesuffix(".0"))

    def execute(self, name: str) -> None:
        self.node(name).execute()

    def choices(self, name: str) -> tuple[str, ...]:
        return tuple(self.node(name).symbolics)

    def node(self, name: str) -> Any:
        return self.device.remote_device.node_map.get_node(name)

    def _connect(self) -> None:
        self._harvester = harvester = Harvester(config=ParameterSet({ParameterKey.LOGGER: _QUIET}))
        try:
            harvester.add_file(str(self._settings.cti), check_validity=True)
        except OSError as error:
            raise CameraError(
                f"Cannot load {error}. Install the maker's driver, and check cti under [camera]."
            ) from None
        harvester.update()
        found = self._choose({str(info.property_dict["serial_number"]): info for info in harvester.device_info_list})
        options = {
            ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False,
            ParameterKey.TIMEOUT_PERIOD_ON_UPDATE_EVENT_DATA_CALL: 0,
        }
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            self.device = harvester.create(found, config=ParameterSet(options))
        finally:
            # Harvesters takes Ctrl-C for itself.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, on_interrupt)

    def _copy(self, buffer: Any) -> Grab:
        # In the ticks that the latch counts, which harvesters would turn into nanoseconds.
        exposed = int(buffer.timestamp) if self.has_clock else None
        width, height = self.size
        assert width and height
        start, padding = _told(buffer, "image_offset"), _told(buffer, "padding_x")
        data = memoryview(buffer.raw_buffer)[start : _told(buffer, "size_filled") or None]
        try:
            return Grab(unpack(data, self._pixel_format, width, height, padding), exposed)
        except ValueError:
            return Grab(None, exposed, "the grab failed: incomplete frame")


def _told(buffer: Any, fact: str) -> int:
    """A fact that a producer may leave out."""
    try:
        return int(getattr(buffer, fact))
    except gentl.NotAvailableException, gentl.NotImplementedException, gentl.NoDataException:
        return 0
