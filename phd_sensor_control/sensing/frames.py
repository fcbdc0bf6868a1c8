"""Frames that move through time: one link's history, and a tree of links as tf has it."""

from __future__ import annotations

import bisect
import math
from functools import reduce
from statistics import median
from typing import NamedTuple

from ..models.geometry import TAU, Pose
from .rigid import Transform

KEPT = 4000  # transforms of one link, at least: four seconds at 1 kHz
_MAX_FRAMES = 1000
_REORDERING = 1.0  # s by which a transform may be older than the one before it
# A gap is a dropout if it is this many seconds, and this many usual intervals, long.
_DROPOUT_SECONDS, _DROPOUT_INTERVALS = 2.0, 20
_STANDING_STILL = 0.1  # m and rad; a link that moved less during a dropout is still known
_LEAST_FLICKER = 0.05  # m or rad
_RETURN = 0.4  # of a leap, within which the next one undoes it
_FLICKERS = 25  # leaps back in a row, which noise hardly ever gives
_FLICKER_PAUSE = 2.0  # s without one, after which a link is sound again


class PoseUnknown(LookupError):
    """The message says what is missing, in words for the user."""


class PoseDropout(PoseUnknown):
    """There are poses before and after the time, but too far from it."""


class Placement(NamedTuple):
    """Where a robot or a sensor is in the map frame, and how well localisation knows it."""

    time: float
    pose: Pose
    upside_down: bool = False
    height: float = 0.0
    position_std: float = 0.0
    yaw_std: float = 0.0
    transform: Transform | None = None
    """With its tilt, where that is known."""

    @classmethod
    def of(
        cls, time: float, transform: Transform, error: tuple[float, float] = (0.0, 0.0)
    ) -> Placement:
        return cls(time, transform.pose, transform.is_upside_down, transform.z, *error, transform)

    @property
    def in_space(self) -> Transform:
        return self.transform or Transform.of(self.pose, self.height)

    def carrying(self, mount: Pose) -> Placement:
        tilted = self.transform and self.transform.compose(Transform.of(mount))
        return self._replace(pose=self.pose.compose(mount), transform=tilted)


class _Flicker:
    """Notices a value that keeps leaping back and forth by one step, as under two publishers."""

    def __init__(self) -> None:
        self._last, self._leap = (math.nan,) * 3, (0.0, 0.0, 0.0)
        self._leaps, self._leapt_at = 0, -math.inf
        self.size = 0.0
        """Of the leap, in metres and radians; 0 while it does not flicker."""

    def add(self, time: float, value: Transform) -> None:
        (x, y, yaw), self._last = self._last, value.pose
        step = self._last[0] - x, self._last[1] - y, math.remainder(self._last[2] - yaw, TAU)
        size, before = math.hypot(*step), math.hypot(*self._leap)
        if abs(time - self._leapt_at) > _FLICKER_PAUSE:
            self._leaps, self.size, before = 0, 0.0, 0.0
        if size > max(_LEAST_FLICKER, before / 2):
            goes_back = math.dist(step, [-part for part in self._leap]) < _RETURN * size
            self._leaps = self._leaps + 1 if goes_back else 0
            self._leap = step
            # Once it is known, only more flicker keeps it so.
            self._leapt_at = time if goes_back or not self.size else self._leapt_at
            self.size = size if self._leaps >= _FLICKERS else self.size


class History:
    """One frame in another, at the times when that was stated."""

    def __init__(
        self, name: str, times: list[float] | None = None, values: list[Transform] | None = None
    ) -> None:
        """Give increasing `times` and their `values` for a history that is already complete."""
        self.name, self.times, self._values = name, times or [], values or []
        self._is_complete, self._flicker = times is not None, _Flicker()

    def add(self, time: float, value: Transform) -> None:
        """Raises ValueError where time has gone back, though `value` is then kept."""
        times, values, leap = self.times, self._values, 0.0
        self._flicker.add(time, value)
        if times and time <= times[-1]:
            # After a rewind, or one wild stamp, the transforms of the future would hide new ones.
            future = bisect.bisect(times, time + _REORDERING)
            leap = times[-1] - time if future < len(times) else 0.0
            del times[future:], values[future:]
            first, end = bisect.bisect_left(times, time), bisect.bisect(times, time)
            times[first:end], values[first:end] = [time], [value]
        else:
            times.append(time)
            values.append(value)
        if len(times) > 2 * KEPT:
            del times[:-KEPT], values[:-KEPT]
        if leap:
            raise ValueError(f"it was stamped {leap:.1f} s ahead of the one that followed it")

    def at(self, time: float) -> Transform:
        if self._flicker.size:
            raise PoseUnknown(
                f"{self.name} leaps back and forth, so two nodes probably publish it; stop one"
            )
        times = self.times
        after = bisect.bisect_left(times, time)
        if after < len(times) and times[after] == time:
            return self._values[after]
        if not 0 < after < len(times):
            raise PoseUnknown(
                f"no pose at {time:.3f} s: {self.name} spans {times[0]:.3f} to {times[-1]:.3f} s"
            )
        gap = times[after] - times[after - 1]
        if gap > _DROPOUT_SECONDS and self._is_dropout(after):
            raise PoseDropout(f"no pose at {time:.3f} s: {self.name} leaps {gap:.1f} s ahead")
        return self._values[after - 1].towards(self._values[after], (time - times[after - 1]) / gap)

    def _is_dropout(self, after: int) -> bool:
        near = self.times[max(after - 50, 0) : after + 50]
        usual = median(b - a for a, b in zip(near, near[1:], strict=False))
        if self.times[after] - self.times[after - 1] <= _DROPOUT_INTERVALS * usual:
            return False
        # The newest stamp may be a wild one, until another follows it.
        is_doubtful = after == len(self.times) - 1 and not self._is_complete
        moved = max(self._values[after - 1].separation(self._values[after]))
        return is_doubtful or moved > _STANDING_STILL


class TransformTree:
    """Each frame has one parent. Lookups interpolate, never extrapolate, and never wait."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, History | Transform]] = {}
        self._rivals: dict[str, tuple[str, float, int]] = {}
        """For a frame whose parent has changed: the other one, when, and how often in a row."""

    def __len__(self) -> int:
        return len(self._links)

    def __contains__(self, frame: str) -> bool:
        return frame in self._links or any(frame == parent for parent, _ in self._links.values())

    @property
    def frames(self) -> set[str]:
        return {*self._links, *(parent for parent, _ in self._links.values())}

    def add(self, parent: str, child: str, time: float | None, value: Transform) -> None:
        """A time of None makes the link static. Raises ValueError as `History.add` does."""
        if not parent or not child or parent == child:
            raise ValueError("it needs two different frames")
        if child not in self._links and len(self._links) >= _MAX_FRAMES:
            raise ValueError(f"there are more than {_MAX_FRAMES} frames")
        if time is None:
            self._links[child] = (parent, value)
            return
        known_parent, history = self._links.get(child, ("", None))
        if known_parent not in ("", parent):
            _, since, changes = self._rivals.get(child, ("", time, 0))
            changes = changes + 1 if abs(time - since) < _FLICKER_PAUSE else 1
            self._rivals[child] = known_parent, time, changes
        if known_parent != parent or not isinstance(history, History):
            history = History(f"the transform from {parent} to {child}")
            self._links[child] = (parent, history)
        history.add(time, value)

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on to the root, or once round a loop."""
        line = [frame]
        while line[-1] in self._links and (parent := self._links[line[-1]][0]) not in line:
            line.append(parent)
        return line

    def lookup(self, parent: str, child: str, time: float | None = None) -> tuple[float, Transform]:
        """At a time, or at the latest one that all links know; that is 0 if none of them moves."""
        above_parent, above_child = self.ancestry(parent), self.ancestry(child)
        for frame in self._rivals.keys() & above_child if self._rivals else ():
            (rival, since, changes), (own, link) = self._rivals[frame], self._links[frame]
            is_recent = isinstance(link, History) and link.times[-1] < since + _FLICKER_PAUSE
            if changes >= _FLICKERS and is_recent:
                parents = " and ".join(sorted((own, rival)))
                raise PoseUnknown(f"two nodes hang {frame} from {parents} by turns; stop one")
        shared = next((frame for frame in above_child if frame in above_parent), None)
        if shared is None:
            known = ", ".join(sorted(self.frames)[:30]) or "no frames"
            cause = (
                f"{child} hangs from {above_child[-1]}" if above_child[1:] else f"tf has {known}"
            )
            raise PoseUnknown(f"no transform from {parent} to {child}: {cause}")
        up, down = (
            [self._links[frame][1] for frame in reversed(line[: line.index(shared)])]
            for line in (above_parent, above_child)
        )
        if time is None:
            ends = [link.times[-1] for link in up + down if isinstance(link, History)]
            time = min(ends, default=0.0)
        return time, _chain(up, time).inverse().compose(_chain(down, time))

    def clear(self) -> None:
        """Forget all but static links, which are sent only once."""
        self._rivals.clear()
        self._links = {k: link for k, link in self._links.items() if isinstance(link[1], Transform)}


def _chain(links: list[History | Transform], time: float) -> Transform:
    values = (link.at(time) if isinstance(link, History) else link for link in links)
    return reduce(Transform.compose, values, Transform())
