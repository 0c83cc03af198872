"""The zip and the wheel hold all that Magpie needs, and its requirements fit Home Assistant's."""

import ast
from importlib.metadata import packages_distributions, requires
import json
import re
import subprocess
import sys
from zipfile import ZipFile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.test_metadata import INTEGRATION, MANIFEST, ROOT

REQUIREMENTS = list(map(Requirement, MANIFEST["requirements"]))

# What Home Assistant's loader does.
MOUNT = """
import sys
sys.path.append(sys.argv[1])
sys.path.insert(0, sys.argv[2])
import custom_components
sys.path.remove(sys.argv[2])
print(*custom_components.__path__)
"""


def files_in(archive):
    with ZipFile(archive) as opened:
        return {name for name in opened.namelist() if not name.endswith("/")}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_both_hold_every_file_that_runs_and_no_other(built):
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    known = subprocess.check_output(listed, cwd=INTEGRATION, text=True).splitlines()
    wanted = {name for name in known if not name.startswith("frontend/") or "/dist/" in name}
    archive, wheel = built

    assert archive.name == json.loads((ROOT / "hacs.json").read_text())["filename"]
    assert {"manifest.json", "frontend/dist/magpie.js", "brand/icon.png"} <= wanted
    assert files_in(archive) == wanted
    inside = {name for name in files_in(wheel) if ".dist-info/" not in name}
    inside.remove("custom_components/__init__.py")
    assert inside == {f"custom_components/magpie/{name}" for name in wanted}


def test_the_wheel_hides_no_other_custom_integration(built, tmp_path):
    site, config = tmp_path / "site-packages", tmp_path / "config"
    (config / "custom_components").mkdir(parents=True)
    with ZipFile(built[1]) as wheel:
        wheel.extractall(site)

    found = subprocess.check_output([sys.executable, "-I", "-c", MOUNT, site, config], text=True)

    assert found.split() == [str(folder / "custom_components") for folder in (config, site)]


def test_whatever_is_imported_is_required_by_the_manifest_or_by_home_assistant():
    modules = {name for path in INTEGRATION.rglob("*.py") for name in imported_by(path)}
    outside = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    core = map(Requirement, ["homeassistant", *requires("homeassistant")])
    promised = {canonicalize_name(each.name) for each in (*REQUIREMENTS, *core)}
    providers = packages_distributions()

    assert "kraken" in outside
    for module in outside:
        assert promised & set(map(canonicalize_name, providers[module])), module


def test_no_requirement_contradicts_a_pin_of_home_assistant(constraints):
    pins = dict(re.findall(r"^([\w-]+)==([\w.]+)$", constraints.read_text(), re.MULTILINE))

    pinned = [each for each in REQUIREMENTS if each.name in pins]
    assert pinned
    assert [each for each in pinned if pins[each.name] not in each.specifier] == []
