"""Settings of the area, the targets' motion model and the filter."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, Floats, setting

FILTERS = ("phd", "cphd", "lmb")


@dataclass(frozen=True)
class AreaSettings:
    x: Floats = setting((), "m", "Lowest and highest x of a rectangular area.", columns=2)
    y: Floats = setting((), "m", "Lowest and highest y of a rectangular area.", columns=2)
    polygon: Floats = setting(
        (), "m", "x, y of each corner in order, in place of `x` and `y`.", columns=2
    )

    @property
    def corners(self) -> Floats:
        """x, y of each corner; empty where no area is set."""
        if not self.x:
            return self.polygon
        (left, right), (bottom, top) = self.x, self.y
        return (left, bottom, right, bottom, right, top, left, top)

    def __post_init__(self) -> None:
        if self.polygon and (self.x or self.y):
            raise ConfigError("polygon: give either polygon, or x and y")
        for key, span in (("x", self.x), ("y", self.y)):
            if (self.x or self.y) and (len(span) != 2 or span[0] >= span[1]):
                raise ConfigError(f"{key}: must be [lowest, highest], got {list(span)}")
        xs, ys = self.polygon[::2], self.polygon[1::2]
        twice_size = sum(xs[i - 1] * ys[i] - xs[i] * ys[i - 1] for i in range(len(xs)))
        if self.polygon and abs(twice_size) < 1e-9:
            raise ConfigError("polygon: needs three or more corners, in order, that enclose ground")


@dataclass(frozen=True)
class MotionSettings:
    model: str = setting(
        "constant_velocity",
        "",
        "How the filter expects targets to move. `learned` finds out for each target whether it "
        "stands, and how sharply it turns. `stop_and_go` mixes still ones with one `noise`. "
        "`module:name` is a class of your own, given these settings.",
        importable=True,
        choices=(
            "learned",
            "static",
            "constant_velocity",
            "constant_acceleration",
            "stop_and_go",
            "linear",
        ),
    )
    noise: float = setting(
        0.05,
        "m²/s³",
        "How quickly targets change their velocity: v²/t for a change of v in t seconds. For "
        "`constant_acceleration` it is the same of the acceleration, in m²/s⁵. `learned` and "
        "`static` do not use it.",
        minimum=0,
    )
    speed_std: float = setting(1.0, "m/s", "Spread of a new target's velocity, per axis.", above=0)
    top_speed: float = setting(
        4.0, "m/s", "`learned`: the spread, per axis, of a velocity that no reading shows.", above=0
    )
    acceleration_std: float = setting(
        0.1, "m/s²", "Spread of a new target's acceleration, per axis.", above=0
    )
    switch_rate: float = setting(
        0.001, "1/s", "`learned` and `stop_and_go`: how often a target starts or stops.", minimum=0
    )
    matrix: Floats = setting(
        (), "", "`linear`: A in dx/dt = A x, row by row. The first two states are x and y."
    )
    state_noise: Floats = setting(
        (), "", "`linear`: the density of white noise on each state.", minimum=0
    )
    state_std: Floats = setting(
        (), "", "`linear`: the spread of a new target's states after x and y.", minimum=0
    )

    def __post_init__(self) -> None:
        if self.model != "linear":
            if self.matrix:
                raise ConfigError("matrix: is used only with `model: linear`")
            return
        size = round(len(self.matrix) ** 0.5)
        if size < 2 or size * size != len(self.matrix):
            raise ConfigError("matrix: must be square and at least 2 by 2, as one flat list")
        if len(self.state_noise) != size:
            raise ConfigError(f"state_noise: needs {size} values, one for each state")
        if len(self.state_std) != size - 2:
            raise ConfigError(f"state_std: needs {size - 2} values, one for each state after x, y")


@dataclass(frozen=True)
class FilterSettings:
    type: str = setting(
        "phd",
        "",
        "Which filter tracks the targets; `docs/results.md` compares them.",
        choices=FILTERS,
    )
    extraction: str = setting(
        "peaks",
        "",
        "How `phd` and `cphd` form estimates: the intensity's peaks, or one per detection "
        "as in the paper.",
        choices=("peaks", "paper"),
    )
    learning: bool = setting(
        True,
        "",
        "Learn each sensor's noise, calibration, clutter and detection probability while tracking, "
        "and allow for outliers. `extraction: paper` never does.",
    )
    heights: Floats = setting(
        (),
        "m",
        "The targets' z in the map frame: one value, or the lowest and highest. "
        "Left empty, it is estimated.",
    )
    birth: str = setting(
        "search",
        "",
        "Where new targets are expected: where the sensors have not looked lately (needs an "
        "area), or evenly over the span of measurements as in the paper.",
        choices=("search", "uniform"),
    )
    birth_rate: float = setting(
        0.05, "1/s", "How many new targets appear each second in the whole area.", above=0
    )
    expected_targets: float = setting(
        3.0, "", "A rough guess at the number of targets before any search.", above=0
    )
    survival: float = setting(
        0.0,
        "",
        "Chance that a target is still there a second later. With 0, it follows from the sensors "
        "that have seen the target: 0.5 for a lidar, 0.9 for points, 0.95 for a sonar, 0.999 for "
        "a radio, and 0.99 for any other.",
        minimum=0,
        maximum=1,
    )
    particles_per_target: int = setting(
        1000,
        "",
        "The most particles for one target. With bearings and many targets, each gets only as "
        "many as it needs. `lmb` and tags draw them only for the planner.",
        minimum=50,
    )
    birth_particles: int = setting(
        2000,
        "",
        "The most particles that `phd` and `cphd` draw round a detection that no known target "
        "explains.",
        minimum=50,
    )
    max_particles: int = setting(
        100_000,
        "",
        "All untagged targets share this many at most. One Gaussian of `lmb` counts as 20.",
        minimum=1000,
        maximum=5_000_000,
    )
    max_detections: int = setting(
        500, "1/scan", "A larger scan is refused.", minimum=1, maximum=5000
    )
    roughening: float = setting(
        5.0,
        "",
        "Resampling copies the likely particles. The copies are then moved apart by this many "
        "times the gap between particles.",
        minimum=0,
    )
    threshold: float = setting(
        0.5, "", "A target is reported above this probability.", above=0, maximum=1
    )
    max_spread: float = setting(
        0.0,
        "m",
        "A target less well located than this is not reported. With 0, it follows from the "
        "sensors that have seen the target: 0.7 m for a lidar, 1 m for a sonar, 1.5 m for "
        "points, and 1.5 times the reach of any other.",
        minimum=0,
    )

    @property
    def learns(self) -> bool:
        return self.learning and self.extraction != "paper"

    def __post_init__(self) -> None:
        if len(self.heights) > 2 or self.heights != tuple(sorted(self.heights)):
            raise ConfigError(
                f"heights: must be one value or [lowest, highest], got {list(self.heights)}"
            )
