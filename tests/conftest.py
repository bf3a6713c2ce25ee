import pathlib
import tempfile

import pytest
from support.rig import Rig


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the slow tests too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {name} = {value}")


@pytest.fixture
def figure(record_property):
    """Notes a measurement for the end of the run, and returns it."""

    def note(name, value):
        record_property(name, round(value, 4))
        return value

    return note


@pytest.fixture
def idle_rig():
    """With no daemon yet. Its directory has a short path, since it holds a socket."""
    with tempfile.TemporaryDirectory() as directory, Rig(pathlib.Path(directory)) as rig:
        yield rig


@pytest.fixture
def rig(idle_rig):
    return idle_rig.start()


@pytest.fixture
def fast_rig(idle_rig):
    return idle_rig.start("--frequency", 999)
