import shutil
from contextlib import ExitStack

import pytest

from station.plc.link import Blocks, open_link
from tests.plc.wires import Cable, complaint, settings


@pytest.fixture
def cable(tmp_path):
    if not shutil.which("socat"):
        pytest.fail("needs socat, which `make test` installs")
    cable = Cable(tmp_path)
    yield cable
    cable.pull()


@pytest.fixture
def link(caplog):
    """Opens the station's end of a link, or with `mirrored` the PLC's. No link may log: the alarms speak for it."""
    with ExitStack() as links:

        def opened(mirrored=False, **changes):
            plc = settings(**changes)
            blocks = Blocks.of_station(plc)
            link = open_link(plc, Blocks(blocks.ours, blocks.theirs) if mirrored else blocks)
            links.callback(link.close)
            if plc.role == "server":
                complaint(link.read)  # The first read opens the port.
            return link

        yield opened
    assert not caplog.get_records("call")
