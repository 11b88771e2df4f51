from contextlib import ExitStack

import pytest

from station.camera.source import make_camera


@pytest.fixture
def opened():
    """Opens the camera that these settings describe, and closes it after the test."""
    with ExitStack() as cameras:

        def open_camera(settings):
            camera = make_camera(settings)
            cameras.callback(camera.close)
            camera.open()
            return camera

        yield open_camera
