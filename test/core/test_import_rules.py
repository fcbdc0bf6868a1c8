"""Imports run one way, only ros/ needs ROS, and no filter or planner can reach the truth."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = "phd_sensor_control"
ROOT = Path(__file__).resolve().parents[2] / PACKAGE
BASE = {"settings", "config", "randomness", "errors", "version", "overrides", "fingerprints"}
BASE |= {"terminal"}
MAY_IMPORT = {
    "__init__": {"version"},
    "version": set(),
    "overrides": {"settings"},
    "settings": set(),
    "randomness": set(),
    "config": {"settings"},
    "errors": set(),
    "terminal": set(),
    "fingerprints": {"errors", "settings"},
    "workers": BASE,
    "models": BASE,
    "sensing": BASE | {"models"},
    "filters": BASE | {"models", "sensing"},
    "control": BASE | {"models", "sensing", "filters"},
    "team": BASE | {"models", "sensing", "filters", "control"},
    "simulation": BASE | {"models", "sensing", "filters", "control", "team"},
    "recordings": BASE | {"models", "sensing", "filters", "control"},
    "evaluation": BASE
    | {"models", "sensing", "filters", "control", "team", "simulation", "recordings", "workers"},
    "cli": BASE | {"evaluation", "recordings"},
}
CORE_LIBRARIES = {"numpy", "scipy", "yaml"}
MORE_LIBRARIES = {
    "evaluation": {"matplotlib", "PIL", "tqdm"},
    "workers": {"distributed"},
    "fingerprints": {"cloudpickle"},
    "recordings": {"rosbags", "zstandard"},
}
BLIND_TO_TRUTH = ("models", "sensing", "filters", "control", "team")


def imported_names(tree, module):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            source = resolve_name(source, f"{PACKAGE}.{module}".rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def breaches(module, source):
    layer, tree = module.split(".")[0], ast.parse(source)
    libraries = CORE_LIBRARIES | MORE_LIBRARIES.get(layer, set())
    for name in imported_names(tree, module):
        top, *inner = name.split(".")
        if top != PACKAGE:
            allowed = top in libraries or top in sys.stdlib_module_names
        elif layer in BLIND_TO_TRUTH and (inner[:2] == ["settings", "world"] or "flatten" in inner):
            allowed = False
        else:
            allowed = bool(inner) and inner[0] in MAY_IMPORT[layer] | {layer}
        if not allowed:
            yield f"{module} imports {name}"
    if layer in BLIND_TO_TRUTH:
        for node in ast.walk(tree):
            if "world" in (getattr(node, "attr", None), getattr(node, "value", None)):
                yield f"{module} reads the world's settings on line {node.lineno}"


def test_the_package_keeps_the_rules():
    sources = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text(encoding="utf-8")
        for path in ROOT.rglob("*.py")
        if path.relative_to(ROOT).parts[0] not in ("ros", "msg")
    }
    assert "filters.tracker" in sources
    assert [text for module, source in sources.items() for text in breaches(module, source)] == []


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("evaluation.replay", "import rclpy.node"),
        ("evaluation.replay", "from ..ros import conversions"),
        ("sensing.lidar", "def read():\n    from sensor_msgs.msg import LaserScan"),
        ("models.sensor", "from ..filters.belief import Belief"),
        ("filters.phd", "from .. import simulation"),
        ("filters.phd", "import matplotlib"),
        ("control.planner", "from phd_sensor_control.simulation.world import World"),
        ("control.planner", "from ..settings.world import WorldSettings"),
        ("control.planner", "targets = self._config.world.targets"),
        ("filters.phd", "world = getattr(config, 'world')"),
    ],
)
def test_each_kind_of_breach_is_seen(module, source):
    assert len(list(breaches(module, source))) == 1
