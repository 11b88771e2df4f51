"""The simulated producer in the genicam wheel, and the features that its camera lacks.

Viky runs freely, and has no trigger, exposure or gain. These are added to its description here, so the driver still
talks to the real GenApi and GenTL. A software trigger lets the stream run for one frame.
"""

import time
from pathlib import Path

import genicam
from genicam import genapi, gentl
from harvesters.core import Harvester, ParameterKey

CTI = Path(genicam.__file__).with_name("viky.cti")
RED, BLUE = "0", "2"  # Its cameras' serial numbers, by the colour of the ball that each shows.


def _choice(name, *entries):
    listed = "".join(f'<EnumEntry Name="{entry}"><Value>{n}</Value></EnumEntry>' for n, entry in enumerate(entries))
    return f'<Enumeration Name="{name}">{listed}<Value>0</Value></Enumeration>'


_ADDED = [
    _choice("TriggerSelector", "AcquisitionStart", "FrameStart"),
    _choice("TriggerMode", "Off", "On"),
    _choice("TriggerSource", "Line1", "Line2", "Software"),
    _choice("ExposureAuto", "Continuous", "Off"),
    _choice("GainAuto", "Continuous", "Off"),
    '<Float Name="ExposureTime"><Value>100</Value><Min>1</Min><Max>1e6</Max></Float>',
    '<Float Name="Gain"><Value>0</Value><Min>0</Min><Max>24</Max></Float>',
    *(
        f'<Command Name="{name}"><Value>0</Value><CommandValue>1</CommandValue></Command>'
        for name in ("AcquisitionStart", "TriggerSoftware")
    ),
]


def add_features(monkeypatch, folder):
    create = Harvester.create

    def create_with_features(harvester, found, config):
        with create(harvester, found) as plain:
            port = plain.remote_device.port
            _, address, size = port.url_info_list[0].url.split(";")
            text = port.read(int(address, 16), int(size, 16))[1].decode()
        text = text.replace('Name="AcquisitionStart"', 'Name="Play"')
        (path := folder / "viky.xml").write_text(text.replace("</RegisterD", "".join(_ADDED) + "</RegisterD"))
        config.add(ParameterKey.REMOTE_DEVICE_SOURCE_XML_FILE_PATH, str(path))
        device = create(harvester, found, config=config)
        genapi.register(device.remote_device.node_map.TriggerSoftware.node, lambda _: _expose(device))
        return device

    monkeypatch.setattr(Harvester, "create", create_with_features)


def pull_cable(monkeypatch):
    """The stream says nothing, and the registers cannot be reached."""

    def fail(*_):
        raise gentl.IoException("GenTL exception: Communication error has occurred.")

    monkeypatch.setattr(gentl.Port, "read", fail)
    monkeypatch.setattr(gentl.Port, "write", fail)


def _expose(device):
    features, stream = device.remote_device.node_map, device.data_streams[0]
    wanted = stream.num_awaiting_delivery + 1
    features.Play.execute()
    while stream.num_awaiting_delivery < wanted:
        time.sleep(0.001)
    features.AcquisitionStop.execute()
    while stream.num_awaiting_delivery > wanted:
        device.fetch().queue()
