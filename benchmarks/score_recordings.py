"""The scoreboard's rows for real recordings of ranges. docs/results.md credits them."""

from dataclasses import replace
from functools import partial

import numpy as np
from scoring_rows import CPU, ERROR, Row, Stopwatch, Tally

from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.randomness import stream
from phd_sensor_control.recordings.paths import targets_at
from phd_sensor_control.recordings.recording import read_recording
from phd_sensor_control.sensing.ordering import MAX_LATE
from phd_sensor_control.simulation.peers import Peers
from phd_sensor_control.team.packet import decode, encode
from phd_sensor_control.team.peer import Peer

STILL_TAGS = {"plaza2": (100, 10), "hanyang_a1": (60, 2), "isas_walk1": (10, 2)}
"""The radio's reach and the score's cutoff, in metres."""
MOVING_TAGS = {
    "star_fast1": (30, 0.15),
    "star_a": (30, 0.15),
    "isas1": (30, 0.15),
    "hanyang_a2": (60, 0.15),
    "plaza2": (100, 1.5),
    "wifi1": (100, 2.0),
    "murp17_4ant": (30, 0.15),
}
"""The radio's reach and noise, in metres."""
SETTLING = 5.0  # s at the start in which a moving tag is not scored
TEAM, EARLY = "recordings/mrclam6_team", 165.0  # s
LINKS = {
    "perfect": {},
    "lossy": {"team.loss": 0.3, "team.delay": 0.5},
    "partition": {"team.outages": [60, 120, 0]},
    "alone": {"team.loss": 1.0},
    "tracks-only": {},
}


def tally_up(config, data, step):
    """A tally for each filter that `step` runs. As in `replay`, one time is scored once."""
    tallies, clock = {}, Stopwatch()
    for scan, following in zip(data.scans, [*data.scans[1:], None], strict=True):
        with clock:
            pictures = step(scan)
        if following is None or following.time > scan.time:
            truth = targets_at(data.truth, scan.time)
            for robot, estimates in enumerate(pictures):
                tallies.setdefault(robot, Tally(config.score)).add(scan.time, estimates, *truth)
    return list(tallies.values()), {CPU: clock.milliseconds}


def one_filter(config):
    tracker = Tracker(config, stream(config.seed, "filter"))
    return lambda scan: [tracker.process(scan)]


def varied(data, seed):
    """Another run from the same one: cut short at both ends, thinned, and for odd seeds reversed.

    A single recording can hide a fault, as its figure depends on a few early decisions.
    """
    rng, scans, truth = np.random.default_rng(seed), data.scans, data.truth
    if seed % 2:
        end = scans[-1].time
        scans = [replace(scan, time=end - scan.time) for scan in reversed(scans)]
        truth = [
            replace(path, times=end - path.times[::-1], positions=path.positions[:, ::-1])
            for path in truth
        ]
    first, last, share = rng.uniform([0, 0.75, 0.3], [0.25, 1, 1])
    scans = scans[int(first * len(scans)) : int(last * len(scans))]
    return replace(data, scans=[scan for scan in scans if rng.random() < share], truth=truth)


def recording(path, config, run, varies):
    data = read_recording(run.data / path, config)
    return varied(data, run.seed) if varies else data


def second_half(path, name, settings, run, varies=False, has_ids=True):
    config = run.config(name, settings)
    data = recording(path, config, run, varies)
    if not has_ids:
        data = replace(data, scans=[replace(scan, tags=None) for scan in data.scans])
    (tally,), cpu = tally_up(config, data, one_filter(config))
    return tally.figures(tally.half_time) | cpu


def ferry(path, run):
    config = run.config(run.data / "recordings/moving/ferry.yaml")
    (tally,), cpu = tally_up(config, read_recording(run.data / path, config), one_filter(config))
    return tally.figures(error="gospa") | cpu


def one_walker(path, run):
    config, counts, ids = run.config("radar"), [], set()
    track, clock = one_filter(config), Stopwatch()
    for scan in read_recording(run.data / path, config).scans:
        with clock:
            (estimates,) = track(scan)
        counts.append(len(estimates))
        ids.update(estimate.id for estimate in estimates)
    return {ERROR: 100 * np.mean(np.not_equal(counts, 1)), CPU: clock.milliseconds, "ids": len(ids)}


def moving_tags(path, example, radio, run, varies=False):
    """The error is taken at each of a tag's own readings, where the tag has a track."""
    config = run.config(example, {f"sensors.radio.{key}": value for key, value in radio.items()})
    data, track, errors = recording(path, config, run, varies), one_filter(config), []
    seen = []

    def step(scan):
        seen.append((scan, *track(scan)))
        return seen[-1][1:]

    (tally,), cpu = tally_up(config, data, step)
    since = data.scans[0].time + SETTLING
    for scan, estimates in seen:
        ids, truth = targets_at(data.truth, scan.time)
        places = {estimate.tag: estimate.position for estimate in estimates}
        for tag in set(scan.tags or ()) & set(ids) if scan.time >= since else ():
            errors.append(np.linalg.norm(places.get(tag, np.nan) - truth[:, ids.index(tag)]))
    own = {
        ERROR: np.sqrt(np.nanmean(np.square(errors))),
        "no track (%)": 100 * np.isnan(errors).mean(),
    }
    return tally.figures(since) | own | cpu


def without_ids(path, delay, run):
    """The recording laid over itself this many seconds later, with no word of who answered."""
    config = run.config("radio", {"score.cutoff": 2.0})
    data = read_recording(run.data / path, config)
    scans = [replace(s, time=s.time + late, tags=None) for late in (0, delay) for s in data.scans]
    again = [replace(path, id=f"{path.id} again", times=path.times + delay) for path in data.truth]
    data = replace(data, scans=sorted(scans, key=lambda s: s.time), truth=[*data.truth, *again])
    track, ids = one_filter(config), set()

    def step(scan):
        (estimates,) = track(scan)
        ids.update(estimate.id for estimate in estimates)
        return [estimates]

    (tally,), cpu = tally_up(config, data, step)
    return tally.figures() | cpu | {"ids": len(ids)}


class TracksOnly(Peer):
    """Hears no scans, and takes over the better of the others' tracks every second."""

    def receive(self, data, now):
        packet = decode(data)
        self._known = {packet.robot: now - MAX_LATE - 0.5}
        return super().receive(encode(replace(packet, scans=[])), now)


def team(link, seconds, run, varies=False):
    """The figures of the robot with the largest error. If it `varies`, it starts at any time."""
    config = run.config("mrclam", {"team.fusion": "peer", **LINKS[link]} if link in LINKS else {})
    data = read_recording(run.data / TEAM, config)
    start, end = data.scans[0].time, data.scans[-1].time
    if varies:
        start = np.random.default_rng(run.seed).uniform(start, end - seconds)
    data = replace(data, scans=[s for s in data.scans if start <= s.time <= start + seconds])
    peers = Peers(config, len(data.robots), config.seed, None, start)
    for peer in peers.peers if link == "tracks-only" else ():
        peer.__class__ = TracksOnly

    def step(scan):
        peers.talk(scan.time, data.pose)
        peers.peers[scan.robot].process(scan)
        return [peer.estimates for peer in peers.peers]

    tallies, cpu = tally_up(config, data, step if link in LINKS else one_filter(config))
    robots = sorted((tally.figures() for tally in tallies), key=lambda figures: figures[ERROR])
    return robots[-1] | cpu | {"best robot (m)": robots[0][ERROR]}


def rows():
    def of(group, name, error, measure, *arguments, folder="recordings", quick_runs=1):
        path = f"{folder}/{name}"
        return Row(
            f"{group}/{name}", error, partial(measure, path, *arguments), 3, quick_runs, path
        )

    def with_variants(row):
        measure = partial(row.measure, varies=True)
        return row, replace(row, name=f"varied/{row.name}", measure=measure, runs=10, quick_runs=0)

    late = "OSPA (m), second half"
    for name, (reach, cutoff) in STILL_TAGS.items():
        told = {"sensors.radio.max_range": reach, "score.cutoff": cutoff}
        fixed = told | {"motion.model": "static"}
        yield from with_variants(of("still", name, late, second_half, "radio", fixed))
        yield of("untold", name, late, second_half, "radio", told)
        if name != "plaza2":  # which has no ids to take away
            bare = partial(second_half, has_ids=False)
            _, row = with_variants(of("still", name, late, bare, "radio", fixed))
            yield replace(row, name=f"no-ids/still/{name}")
    for name, config in (("mrclam6_robot3", "mrclam"), ("murp16", "murp")):
        yield of("other", name, late, second_half, config, {"filter.type": "lmb"})
    moving = {"folder": "recordings/moving"}
    for name, (reach, noise) in MOVING_TAGS.items():
        told = {"max_range": reach, "range_std": noise}
        row = of("moving", name, "RMSE (m)", moving_tags, "radio", told, **moving)
        yield from with_variants(row)
    yield of("rssi", "ble_straight", "RMSE (m)", moving_tags, "rssi", {}, **moving)
    yield of("radar", "gait_a", "frames without exactly one track (%)", one_walker, **moving)
    for name in ("star_a", "star_fast1", "isas1"):
        own = {"folder": "recordings/moving", "quick_runs": name == "star_a"}
        yield of("no-ids", name, "OSPA (m)", without_ids, 30.0, **own)
    for name in ("ferry2", "ferry3", "ferry13"):
        yield of("radar", name, "GOSPA (m)", ferry, folder="recordings/moving")
    measure = partial(team, "central", EARLY, varies=True)
    yield Row("varied/team/central", "OSPA (m)", measure, 10, 0, TEAM)
    for link in ("central", *LINKS):
        is_quick = link in ("central", "lossy")
        yield Row(f"team/early/{link}", "OSPA (m)", partial(team, link, EARLY), 1, is_quick, TEAM)
        if is_quick:
            yield Row(f"team/whole/{link}", "OSPA (m)", partial(team, link, np.inf), 1, 0, TEAM)
