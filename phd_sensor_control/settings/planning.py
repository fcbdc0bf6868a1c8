"""Settings of the robot and of the planner that steers it."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting

POLICIES = ("renyi", "kl", "pent", "random", "lawnmower", "lookahead")


@dataclass(frozen=True)
class RobotSettings:
    count: int = setting(
        1, "", "Robots that feed the one filter, each with all the sensors.", minimum=1, maximum=8
    )
    motion: str = setting(
        "drive",
        "",
        "`drive` takes time to turn and move; `jump` is at its goal by the next scan, "
        "as in the paper.",
        choices=("drive", "jump"),
    )
    speed: float = setting(0.2, "m/s", "Top speed.", above=0)
    turn_rate: float = setting(1.0, "rad/s", "Top turning speed.", above=0)
    radius: float = setting(0.3, "m", "Of a circle that holds the robot.", minimum=0)


@dataclass(frozen=True)
class PlannerSettings:
    policy: str = setting(
        "renyi",
        "",
        "How candidates are scored; `module:name` is a reward of your own.",
        choices=POLICIES,
        importable=True,
    )
    alpha: float = setting(
        0.5, "", "Order of the Rényi divergence; 1 is Kullback-Leibler.", above=0, maximum=1
    )
    step: float = setting(1.0, "m", "Distance between rings of candidates.", above=0)
    rings: int = setting(2, "", "Rings of candidates around the robot.", minimum=1, maximum=20)
    directions: int = setting(8, "", "Candidates on each ring.", minimum=2, maximum=360)
    headings: int = setting(
        6, "", "Headings tried at each candidate when the view is limited.", minimum=1, maximum=36
    )
    search_weight: float = setting(
        3.0, "", "Weight of undetected targets in the reward, against known ones.", minimum=0
    )
    precision: float = setting(
        0.0,
        "m",
        "Knowing a target's range better than this earns little, so the robot moves on.",
        minimum=0,
    )
    sampled_scans: int = setting(
        0,
        "",
        "Average the reward over this many sampled scans. 0: use the one ideal scan.",
        minimum=0,
        maximum=1000,
    )
    max_particles: int = setting(
        5000, "", "The filter hands the planner about this many at most.", minimum=500
    )
    horizon: int = setting(3, "", "`lookahead`: moves planned ahead.", minimum=1, maximum=20)
    budget: int = setting(
        200,
        "",
        "`lookahead`: rewards evaluated per robot and plan, after the first move's.",
        minimum=0,
    )
    discount: float = setting(
        0.9, "", "`lookahead`: worth of a reward one move later.", above=0, maximum=1
    )
    standoff: float = setting(1.0, "m", "Kept between the robot's centre and targets.", minimum=0)
    replan_period: float = setting(2.0, "s", "How often a held goal is rescored.", above=0)
    switch_ratio: float = setting(
        1.5, "", "A held goal gives way to one with this many times its reward.", minimum=1
    )
    stall_time: float = setting(
        10.0, "s", "A goal is dropped after this long with no progress.", above=0
    )
    goal_tolerance: float = setting(0.3, "m", "A goal this near is reached.", above=0)
    yaw_tolerance: float = setting(
        0.3, "rad", "With a limited view, the heading must be this near too.", above=0
    )
