"""The whole configuration, and its loader for ROS parameter YAML."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from .settings.declaration import ConfigError, Setting, nearest, setting
from .settings.lidar import LaserSettings
from .settings.planning import PlannerSettings, RobotSettings
from .settings.presets import PRESET, expand_preset, model_for_named_noise, sensor_of
from .settings.ros import RosSettings
from .settings.scoring import ScoreSettings
from .settings.sensing import SensorSettings
from .settings.simulator import SimulatorSettings
from .settings.team import TeamSettings
from .settings.text import MAX_CHARACTERS, parse_yaml
from .settings.tracking import AreaSettings, FilterSettings, MotionSettings
from .settings.world import WorldSettings

__all__ = [
    "ROS_BUILT_INS",
    "Config",
    "ConfigError",
    "config_from_flat",
    "declared_settings",
    "flatten",
    "is_ours",
    "load_config",
    "load_parameters",
    "own_code_names",
    "own_settings",
    "read_yaml",
    "shipped_configs",
    "with_overrides",
]

_DEFAULT_SENSOR = "main"
# Every ROS node has these, so they may stand in a parameter file beside ours.
ROS_BUILT_INS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_OF_ONE_NODE = ("config", "drive", "steps", "out", "gazebo", "await_viewer")
_MISSPELT = 0.8  # of the letters


class Origin(NamedTuple):
    """What the user gave, as against the defaults that were filled in."""

    file: Path | None = None
    preset: str = ""
    keys: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Config:
    seed: int = setting(0, "", "Seeds the world, filter and planner.", minimum=0, maximum=2**53)
    scan_period: float = setting(
        0.1,
        "s",
        "A first guess at the time between a sensor's scans. In simulation it is exact.",
        minimum=1e-3,
        maximum=3600,
    )
    area: AreaSettings = field(default_factory=AreaSettings)
    sensors: Mapping[str, SensorSettings] = field(
        default_factory=lambda: {_DEFAULT_SENSOR: SensorSettings()}
    )
    laser: LaserSettings = field(default_factory=LaserSettings)
    motion: MotionSettings = field(default_factory=MotionSettings)
    filter: FilterSettings = field(default_factory=FilterSettings)
    robot: RobotSettings = field(default_factory=RobotSettings)
    planner: PlannerSettings = field(default_factory=PlannerSettings)
    team: TeamSettings = field(default_factory=TeamSettings)
    ros: RosSettings = field(default_factory=RosSettings)
    world: WorldSettings = field(default_factory=WorldSettings)
    simulator: SimulatorSettings = field(default_factory=SimulatorSettings)
    score: ScoreSettings = field(default_factory=ScoreSettings)
    origin: Origin = field(default=Origin(), compare=False, repr=False)

    @property
    def fence(self) -> tuple[float, ...]:
        """The corners of the polygon that a robot must stay in; empty if there is none."""
        return self.planner.fence or self.area.corners

    @property
    def sees_obstacles(self) -> bool:
        return any(sensor.sees_obstacles for sensor in self.sensors.values())

    @property
    def drives_by_sight(self) -> bool:
        """Otherwise the robot goes by its map, or by the user's word that nothing is in the way."""
        return self.sees_obstacles and not self.ros.area_is_clear


_SECTIONS = [member.name for member in fields(Config) if callable(member.default_factory)]


def _walk(section: Any, prefix: str = "") -> Iterator[tuple[str, Setting, Any]]:
    for member in fields(section):
        key, value = prefix + member.name, getattr(section, member.name)
        if is_dataclass(value):
            yield from _walk(value, f"{key}.")
        elif isinstance(value, Mapping):
            for name, sensor in value.items():
                yield from _walk(sensor, f"{key}.{name}.")
        elif "setting" in member.metadata:
            yield key, member.metadata["setting"], value


def declared_settings(sensor_names: Iterable[str] = ("NAME",)) -> dict[str, Setting]:
    """Every valid dotted key with its declaration, for sensors of these names."""
    blank = Config(sensors={name: SensorSettings() for name in sensor_names})
    return {key: declared for key, declared, _ in _walk(blank)}


def flatten(config: Config) -> dict[str, Any]:
    """Every setting under its dotted key, as plain values that `config_from_flat` reads back."""
    return {key: list(value) if rule.is_list else value for key, rule, value in _walk(config)}


def own_settings(config: Config) -> dict[str, Any]:
    """What the user gave or changed. `config_from_flat` makes the same configuration of it."""
    _, preset, given = config.origin
    names = config.sensors
    own: dict[str, Any] = (
        {"preset": preset} if sensor_of(preset) in names or (preset and len(names) == 1) else {}
    )
    blank = Config(sensors=dict.fromkeys(names, SensorSettings()))
    implied = flatten(blank) | expand_preset(own, names)
    for key, value in flatten(config).items():
        # ROS cannot type an empty list, so one is kept only where it is not the default.
        if value != implied[key] or (key in given and value != []):
            own[key] = value
    if model_for_named_noise(own.get("preset", ""), own):
        own["motion.model"] = config.motion.model
    if list(names) != [sensor_of(own.get("preset", _DEFAULT_SENSOR))]:
        # A sensor with only defaults must still be named.
        for name in sorted(names.keys() - _sensor_names(own)):
            own[f"sensors.{name}.model"] = names[name].model
    return own


def own_code_names(config: Config) -> list[str]:
    """The values of the settings that name a user's own code."""
    return [value for _, rule, value in _walk(config) if rule.importable and ":" in value]


def _sensor_names(keys: Iterable[str]) -> list[str]:
    named = (re.fullmatch(r"sensors\.(\w+)\.\w+", key) for key in keys)
    # Sorted, so that the order of keys in a file or a parameter list changes no result.
    return sorted({match[1] for match in named if match})


def config_from_flat(values: Mapping[str, object]) -> Config:
    """Check values under dotted keys, and fill in the rest with defaults."""
    values = {key: value for key, value in values.items() if not key.startswith(ROS_BUILT_INS)}
    origin = _with_given(Origin(), values)
    values = expand_preset(values, _sensor_names(values))
    sensor_names = _sensor_names(values) or [_DEFAULT_SENSOR]
    declared = declared_settings(sensor_names)
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        if key not in declared:
            if key in _SECTIONS:
                raise ConfigError(
                    f"{key}: is a section, so its value must be settings, not {value!r}"
                )
            same_name = [known for known in declared if known.endswith(f".{key}")]
            suggestion = nearest(key.lower(), same_name or [*declared, "preset"])
            raise ConfigError(f"{key}: no such setting; the nearest is {suggestion}")
        section, _, name = key.rpartition(".")
        sections.setdefault(section, {})[name] = declared[key].parse(key, value)

    def build(kind: Any, section: str) -> Any:
        try:
            return kind(**sections.get(section, {}))
        except ConfigError as error:
            raise ConfigError(f"{section}.{error}") from None

    parts = {
        member.name: build(member.default_factory, member.name)
        for member in fields(Config)
        if is_dataclass(member.default_factory)
    }
    sensors = {name: build(SensorSettings, f"sensors.{name}") for name in sensor_names}
    return Config(**sections.get("", {}), **parts, sensors=sensors, origin=origin)


def _with_given(origin: Origin, values: Mapping[str, object]) -> Origin:
    preset = values.get("preset", "")
    named = origin.preset if preset == "" else PRESET.parse("preset", preset)
    return Origin(origin.file, named, origin.keys.union(values))


def with_overrides(config: Config, overrides: Mapping[str, object]) -> Config:
    """A copy with some dotted keys changed. It adds no sensor, so a misspelt name is caught."""
    values = flatten(config)
    overrides = {key if key in values else key.lower(): value for key, value in overrides.items()}
    origin = _with_given(config.origin, overrides)
    overrides = expand_preset(overrides, config.sensors)
    overrides |= model_for_named_noise(origin.preset, origin.keys)
    for key in overrides:
        if key.startswith("sensors.") and key not in values:
            raise ConfigError(f"{key}: no such setting; the nearest is {nearest(key, values)}")
    return replace(config_from_flat({**values, **overrides}), origin=origin)


def shipped_configs() -> dict[str, Path]:
    """The configurations that come with the package, by name."""
    package = Path(__file__).resolve().parent
    # Installed they are inside the package; in a checkout, beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "config"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_config(source: str | Path, overrides: Mapping[str, object] | None = None) -> Config:
    """Read a shipped configuration by name, or a file, then apply overrides under dotted keys."""
    shipped = shipped_configs()
    path = shipped.get(str(source).lower(), Path(source).expanduser())
    if not path.is_file():
        raise ConfigError(f"config: {source} is neither a file nor one of {', '.join(shipped)}")
    try:
        config = config_from_flat(_read_parameters(path))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line}: is not UTF-8 text; save it as UTF-8") from None
    except (ConfigError, OSError) as error:
        raise ConfigError(f"{path}: {error}") from None
    config = replace(config, origin=config.origin._replace(file=path.absolute()))
    return with_overrides(config, overrides) if overrides else config


def load_parameters(values: Mapping[str, object]) -> Config:
    """From a node's parameters, among which `config` may name the one that they change."""
    rest = {key: value for key, value in values.items() if key != "config"}
    source = values.get("config")
    return load_config(str(source), rest) if source else config_from_flat(rest)


def is_ours(key: str) -> bool:
    """Whether a parameter is meant as a setting, even a misspelt one, and not for other nodes."""
    names = [member.name for member in fields(Config) if member.name != "origin"]
    section, dot, _ = key.lower().partition(".")
    wanted = (
        _SECTIONS
        if dot
        else [name for name in (*names, "preset", "config") if name not in _SECTIONS]
    )
    return bool(get_close_matches(section, wanted, n=1, cutoff=_MISSPELT))


def read_yaml(path: Path) -> object:
    with path.open(encoding="utf-8-sig") as stream:
        return parse_yaml(stream.read(MAX_CHARACTERS + 1))


def _read_parameters(path: Path) -> dict[str, object]:
    written = read_yaml(path)
    if not isinstance(written, dict):
        raise ConfigError("holds no settings; it should start with '/**:' and 'ros__parameters:'")
    # `ros2 param dump` writes every setting under the name of one node.
    owners = {key.rpartition("ros__parameters.")[0] for key in written}
    is_dump = len(owners) == 1 and f"{min(owners)}ros__parameters.config" in written
    values: dict[str, object] = {}
    for full_key, value in written.items():
        owner, _, key = full_key.rpartition("ros__parameters.")
        if is_dump and (key in _OF_ONE_NODE or value is None):
            continue
        if owner not in ("", "/**.") and not is_dump:
            raise ConfigError(f"all nodes share the settings; put {key} under '/**:'")
        if key in values:
            raise ConfigError(f"{key} is given twice")
        if value is not None:
            values[key] = value
        elif re.fullmatch(r"sensors\.\w+", key):
            values[f"{key}.model"] = SensorSettings.model  # A sensor with only defaults.
        elif not (key.endswith("ros__parameters") or key in _SECTIONS):
            raise ConfigError(f"{key} has no value")
    return values
