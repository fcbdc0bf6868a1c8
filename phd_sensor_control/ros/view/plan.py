"""Draws each robot with its trail, its candidates, its route and the planner's reasons."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict, deque

import numpy as np
from nav_msgs.msg import Path

from phd_sensor_control.msg import Decision, Reasons

from ...models.geometry import Pose
from ..conversions import from_stamp
from . import glyphs
from .canvas import Canvas, Colour
from .layout import Layout

_TRAIL_POINTS = 400
_LONGEST_LINE = 90  # characters
_KEY_COLUMNS = 3

Place = tuple[float, float]


class RobotView:
    """The latest that the planner has said about one robot."""

    def __init__(self, index: int, radius: float, trail_step: float) -> None:
        self._index, self._radius, self._trail_step = index, radius, trail_step
        self._colour = glyphs.ROBOTS[index % len(glyphs.ROBOTS)]
        self._trail: deque[Place] = deque(maxlen=_TRAIL_POINTS)
        self._decision, self._reasons = Decision(), Reasons()
        self._route: list[Place] = []

    def take_decision(self, decision: Decision) -> None:
        if from_stamp(decision.header.stamp) < from_stamp(self._decision.header.stamp):
            self._trail.clear()
        self._decision, trail = decision, self._trail
        place = (float(decision.start[0]), float(decision.start[1]))
        if decision.has_start and not (trail and math.dist(trail[-1], place) < self._trail_step):
            trail.append(place)

    def take_reasons(self, reasons: Reasons) -> None:
        self._reasons = reasons

    def take_route(self, path: Path) -> None:
        self._route = [(point.pose.position.x, point.pose.position.y) for point in path.poses]

    def refused(self) -> dict[str, list[Place]]:
        """By reason, the places at which no heading is allowed."""
        places, allowed = self._places(), self._best_rewards()
        by_reason = defaultdict(list)
        # The reasons may be of the next plan already.
        if len(self._reasons.refusals) == len(places):
            for place, reason in dict(zip(places, self._reasons.refusals, strict=True)).items():
                if reason and place not in allowed:
                    by_reason[reason].append(place)
        return by_reason

    def draw(self, canvas: Canvas, layout: Layout) -> None:
        decision, start = self._decision, Pose(*self._decision.start.tolist())
        here = [start[:2]] if decision.has_start else []
        trail = glyphs.segments_of(np.reshape([*self._trail, *here], (-1, 2)))
        canvas.segments("trail", trail, (*self._colour[:3], 0.7), 0.25)
        canvas.rise()
        if best := {
            at: r for at, r in self._best_rewards().items() if not layout.is_under_text(*at)
        }:
            colours = glyphs.reward_colours(np.array(list(best.values())))
            canvas.dots("candidates", list(best), colours, 1.4 if len(best) < 60 else 0.8)
        canvas.rise()
        if decision.has_goal:
            goal = decision.goal[:2]
            canvas.line("goal", glyphs.arc(goal, 1.4 * canvas.unit), glyphs.GOAL, 0.3)
            route = np.array(self._route or [start[:2], goal])
            canvas.segments("route", glyphs.segments_of(route), glyphs.GOAL, 0.25)
        canvas.rise()
        if decision.has_start:
            size = max(self._radius, 2 * canvas.unit)
            canvas.triangles("robot", glyphs.arrowhead(start, size), self._colour)
        task = self._reasons.task and f"task: {self._reasons.task}"
        for row, (name, text) in enumerate((("status", decision.status), ("task", task))):
            at = layout.caption(2 * self._index + row)
            canvas.text(name, at, textwrap.shorten(text, _LONGEST_LINE), self._colour, 2.4)

    def _places(self) -> list[Place]:
        return [(x, y) for x, y, _ in np.reshape(self._decision.candidates, (-1, 3)).tolist()]

    def _best_rewards(self) -> dict[Place, float]:
        """Several headings may share a place."""
        scored = sorted(zip(self._decision.rewards, self._places(), strict=True))
        return {place: reward for reward, place in scored if math.isfinite(reward)}


class RefusalKey:
    """Marks refused candidates, and gives each reason a colour that it keeps."""

    def __init__(self, first_row: int) -> None:
        self._first_row = first_row
        self._colours: dict[str, Colour] = {}

    def draw(self, canvas: Canvas, robots: list[RobotView], layout: Layout) -> None:
        refused: dict[str, list[Place]] = defaultdict(list)
        for robot in robots:
            for reason, places in robot.refused().items():
                refused[reason] += places
        for k, (reason, places) in enumerate(sorted(refused.items())):
            unused = glyphs.REFUSED[len(self._colours) % len(glyphs.REFUSED)]
            colour = self._colours.setdefault(reason, unused)
            crosses = glyphs.crosses(
                [at for at in places if not layout.is_under_text(*at)], 0.35 * canvas.unit
            )
            canvas.segments(f"refused: {reason}", crosses, colour, 0.15)
            row, column = divmod(k, _KEY_COLUMNS)
            x, y = layout.caption(self._first_row + row)
            at = (x + 33 * (column - 1) * canvas.unit, y)
            canvas.text("refusals", at, f"{len(places)} x {reason}", colour, 2.2)
