"""Fixtures for tests of what is shipped."""

from pathlib import Path
import subprocess

import pytest

from tests.e2e.conftest import each_release, stand_ins  # noqa: F401
from tests.test_metadata import ROOT


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The zip and the wheel."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts" / "package", folder], check=True)
    (wheel,) = folder.glob("*.whl")
    return folder / "magpie.zip", wheel


@pytest.fixture
def constraints(each_release):  # noqa: F811
    """The file of pins under which each supported Home Assistant installs requirements."""
    code = "import homeassistant; print(*homeassistant.__path__)"
    folder = subprocess.check_output([each_release, "-c", code], text=True).strip()
    return Path(folder, "package_constraints.txt")
