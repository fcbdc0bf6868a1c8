"""Settings of the robot and of the planner that steers it."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import ConfigError, Floats, setting

POLICIES = ("renyi", "kl", "pent", "random", "lawnmower", "lookahead")
TASKS = ("search", "follow")
_MOST_CORNERS = 1000
_FURTHEST = 1e8  # m


def check_polygon(key: str, corners: Floats) -> None:
    """Refuse x, y pairs that are not the corners of a polygon. None at all are fine."""
    xs, ys = corners[::2], corners[1::2]
    if len(xs) != len(ys) or not all(abs(value) <= _FURTHEST for value in corners):
        raise ConfigError(f"{key}: needs a finite x and y, in metres, for each corner")
    if len(xs) > _MOST_CORNERS:
        raise ConfigError(f"{key}: has {len(xs)} corners; at most {_MOST_CORNERS} are allowed")
    twice_size = sum(xs[i - 1] * ys[i] - xs[i] * ys[i - 1] for i in range(len(xs)))
    if corners and abs(twice_size) < 1e-9:
        raise ConfigError(f"{key}: needs three or more corners, in order, that enclose ground")


@dataclass(frozen=True)
class RobotSettings:
    count: int = setting(
        1, "", "The number of robots, each of which has all the sensors.", minimum=1, maximum=8
    )
    motion: str = setting(
        "drive",
        "",
        "With `drive`, the robot follows routes. With `jump`, which is for simulation, it makes "
        "one straight move between two scans.",
        choices=("drive", "jump"),
    )
    speed: float = setting(0.2, "m/s", "Top speed.", above=0)
    turn_rate: float = setting(1.0, "rad/s", "Top turning speed.", above=0)
    radius: float = setting(
        0.3, "m", "The radius of a circle that holds the whole robot.", minimum=0
    )


@dataclass(frozen=True)
class PlannerSettings:
    task: str = setting(
        "search",
        "",
        "What the robots do until they are told otherwise. `follow` takes the first target found.",
        choices=TASKS,
    )
    fence: Floats = setting(
        (),
        "m",
        "x, y of each corner of the polygon that robots stay in, if that is not `area`.",
        columns=2,
    )
    policy: str = setting(
        "renyi",
        "",
        "The rule by which the next goal is chosen from the candidates.",
        choices=POLICIES,
        importable=True,
    )
    alpha: float = setting(
        0.5,
        "",
        "The order of the Rényi divergence. At 1, `renyi` is the same as `kl`.",
        above=0,
        maximum=1,
    )
    step: float = setting(
        1.0, "m", "Distance between the rings of candidates near the robot.", above=0
    )
    rings: int = setting(2, "", "The number of those rings.", minimum=1, maximum=20)
    directions: int = setting(
        8, "", "The number of candidates on each ring.", minimum=2, maximum=360
    )
    headings: int = setting(
        6, "", "Headings tried at each candidate when the view is limited.", minimum=1, maximum=36
    )
    search_weight: float = setting(
        3.0,
        "",
        "How much finding new targets counts, compared with tracking known ones.",
        minimum=0,
    )
    precision: float = setting(
        0.0,
        "m",
        "Knowing a target's range better than this earns little, so the robot moves on. "
        "0 means three times the sensor's noise, or no limit with `robot.motion: jump`.",
        minimum=0,
    )
    sampled_scans: int = setting(
        0,
        "",
        "The reward is averaged over this many random scans. With 0, one noise-free scan is used.",
        minimum=0,
        maximum=1000,
    )
    max_particles: int = setting(
        5000, "", "The filter hands the planner about this many particles at most.", minimum=500
    )
    horizon: int = setting(3, "", "How many moves `lookahead` plans ahead.", minimum=1, maximum=20)
    budget: int = setting(
        200,
        "",
        "How many later moves `lookahead` may score, for each robot and plan.",
        minimum=0,
        maximum=20_000,
    )
    discount: float = setting(
        0.9,
        "",
        "With `lookahead`, what a reward is worth if it comes one move later.",
        above=0,
        maximum=1,
    )
    standoff: float = setting(
        1.0, "m", "The distance to keep between the robot's centre and any target.", minimum=0
    )
    squeeze: float = setting(
        1.0,
        "",
        "Below 1, a target is passed at this share of the standoff where walls leave no other way.",
        above=0,
        maximum=1,
    )
    replan_period: float = setting(
        2.0, "s", "How often the current goal is compared with the others.", above=0
    )
    switch_ratio: float = setting(
        1.5, "", "The current goal gives way to one with this many times its reward.", minimum=1
    )
    stall_time: float = setting(
        10.0, "s", "A goal is dropped after this long with no progress.", above=0
    )
    goal_tolerance: float = setting(0.3, "m", "A goal this near is reached.", above=0)
    yaw_tolerance: float = setting(
        0.3, "rad", "With a limited view, the heading must be this near too.", above=0
    )

    def __post_init__(self) -> None:
        check_polygon("fence", self.fence)
