"""Peers: what one robot sees reaches the others, and nothing counts twice."""

import json
import zlib
from dataclasses import replace

import numpy as np
import pytest

from phd_sensor_control.config import config_from_flat, load_config
from phd_sensor_control.control.planner import Planner, Teammate
from phd_sensor_control.filters.tracker import Tracker
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.models.scan import Horizon, Scan
from phd_sensor_control.settings.team import TeamSettings
from phd_sensor_control.simulation.closed_loop import run_closed_loop
from phd_sensor_control.simulation.peers import Link
from phd_sensor_control.team.packet import MAX_BYTES, decode, encode
from phd_sensor_control.team.peer import PERIOD, Peer
from phd_sensor_control.team.roster import CLAIM

SETTINGS = {
    "scan_period": PERIOD,
    "team.fusion": "peer",
    "area.x": [-5, 25],
    "area.y": [-5, 5],
    "sensors.main.bearings": True,
    "sensors.main.max_range": 4.0,
    "motion.noise": 1e-4,
    "motion.speed_std": 0.1,
    "filter.type": "lmb",
    "filter.particles_per_target": 200,
    "filter.birth_particles": 200,
    "filter.survival": 0.999,
    "filter.birth_rate": 0.005,
}
PLACES = {"a": Pose(0.0, 0.0), "b": Pose(10.0, 0.0), "c": Pose(20.0, 0.0)}


def new_peer(name, epoch=0, **changes):
    config, rng = config_from_flat(SETTINGS | changes), np.random.default_rng(ord(name))
    return Peer(name, epoch, config, Tracker(config, rng), rng)


class Team:
    """Robots that stand too far apart to see the same ground, or each other."""

    def __init__(self, names="ab", **changes):
        self.peers = {name: new_peer(name, **changes) for name in names}
        self.places, self.clocks = dict(PLACES), dict.fromkeys(names, 0.0)
        self.targets, self.time, self.tags, self.sent = [], 100.0, False, []

    def run(self, seconds, hears=lambda sender, receiver: True):
        for _ in range(round(seconds / PERIOD)):
            self.time += PERIOD
            for name, peer in self.peers.items():
                now = self.time + self.clocks[name]
                peer.process(self._scan(name, now))
                self.sent.append(data := peer.packet(now, self.places[name]))
                for other, receiver in self.peers.items():
                    if hears(name, other):
                        receiver.receive(data, self.time + self.clocks[other])

    def ids(self, name):
        """Of the tracks, from left to right, which must be at the targets."""
        found = sorted(self.peers[name].estimates, key=lambda estimate: estimate.position[0])
        assert len(found) == len(self.targets)
        np.testing.assert_allclose([e.position for e in found], sorted(self.targets), atol=0.3)
        return [estimate.id for estimate in found]

    def _scan(self, name, now):
        bodies = [self.places[other][:2] for other in self.peers if other != name]
        x, y = (np.array([*self.targets, *bodies]) - self.places[name][:2]).T
        tags = tuple(str(place) for place in [*self.targets, *bodies]) if self.tags else None
        scan = Scan(now, self.places[name], np.hypot(x, y), np.arctan2(y, x), tags=tags)
        return scan.select(scan.ranges < 4)


def nobody(sender, receiver):
    return False


def searched_share(peer, x):
    grid = peer.belief().undetected
    return 1 - grid.mass[len(grid.mass) // 2, int((x + 5) / grid.resolution)] / grid.ceiling


def test_each_robot_knows_what_only_the_other_sees_by_the_same_id():
    team = Team()
    team.targets = [(2.0, 1.0), (11.0, -2.0)]
    team.run(4)
    assert team.ids("a") == team.ids("b")
    assert len(set(team.ids("a"))) == 2
    assert searched_share(team.peers["a"], 10) > 0.9 > 0.1 > searched_share(team.peers["a"], 20)


def test_repeated_and_reordered_packets_change_nothing():
    sender, packets = new_peer("b"), []
    for step in range(8):
        sender.process(Scan(100 + step / 5, PLACES["b"], np.array([2.0]), np.array([0.3])))
        packets.append(sender.packet(100 + step / 5, PLACES["b"]))
    once, often = new_peer("a"), new_peer("a")
    for index, data in enumerate(packets):
        once.receive(data, 100 + index / 5)
        for repeat in [data, *reversed(packets[: index + 1])]:
            often.receive(repeat, 100 + index / 5)
    assert len(once.estimates) == 1
    np.testing.assert_array_equal(once.belief().states, often.belief().states)
    np.testing.assert_array_equal(once.belief().undetected.mass, often.belief().undetected.mass)


def test_three_packets_in_four_may_be_lost_without_losing_a_scan():
    sender, receiver, fused = new_peer("b"), new_peer("a"), []
    process = receiver.tracker.process
    receiver.tracker.process = lambda scan: (fused.append(scan.time), process(scan))
    times = [100 + step / 5 for step in range(12)]
    for step, time in enumerate(times):
        sender.process(Scan(time, PLACES["b"], np.zeros(0), np.zeros(0)))
        data = sender.packet(time, PLACES["b"])
        if step % 4 == 3:
            receiver.receive(data, time)
    assert fused == times


@pytest.mark.parametrize(("kind", "tags"), [("phd", False), ("lmb", False), ("phd", True)])
def test_robots_catch_up_on_ground_that_nobody_sees_any_more(kind, tags):
    team = Team(**{"filter.type": kind, "filter.heights": 0.0})
    team.tags = tags
    team.run(1)
    team.targets, team.places["b"] = [(2.0, 1.0), (21.0, -2.0)], PLACES["c"]
    team.run(4, nobody)
    team.places["b"] = PLACES["b"]
    team.run(1.2, nobody)
    assert len(team.peers["a"].estimates) == 1
    team.run(3)
    assert team.ids("a") == team.ids("b")
    assert len(set(team.ids("a"))) == 2
    assert searched_share(team.peers["a"], 20) > 0.8


@pytest.mark.parametrize("kind", ["lmb", "cphd"])
def test_a_track_that_goes_back_and_forth_through_restarts_grows_no_surer(kind):
    team = Team(**{"filter.type": kind})
    team.targets = [(2.0, 1.0)]
    team.run(3)
    team.places["a"] = PLACES["c"]
    team.run(0.4)
    spread = np.trace(team.peers["a"].estimates[0].covariance[:2, :2])
    for epoch, name in enumerate("baba", 1):
        team.peers[name] = new_peer(name, epoch, **{"filter.type": kind})
        team.run(2.2)
    (estimate,) = team.peers["a"].estimates
    assert np.trace(estimate.covariance[:2, :2]) > spread
    assert estimate.id == 0


def test_a_target_that_left_during_a_partition_is_dropped_by_all():
    team = Team()
    team.targets = [(2.0, 1.0), (11.0, -2.0)]
    team.run(3)
    team.targets = [(2.0, 1.0)]
    team.run(4, nobody)
    assert len(team.peers["a"].estimates) == 2
    team.run(3)
    assert team.ids("a") == team.ids("b")


def test_a_team_mate_that_was_tracked_while_silent_is_forgotten():
    team = Team()
    team.targets = [(-2.0, 1.0)]
    for step in range(20):
        team.places["b"] = Pose(3.6 + 0.03 * step, 0.0)
        team.run(PERIOD, nobody)
    assert len(team.peers["a"].estimates) == 2
    team.run(3)
    assert team.ids("a") == team.ids("b")


def test_a_robot_in_the_middle_relays_tracks():
    team = Team("abc")
    team.targets = [(2.0, 1.0), (21.0, -2.0)]
    team.run(7, lambda sender, receiver: "b" in (sender, receiver))
    assert team.ids("a") == team.ids("b") == team.ids("c")


def test_a_peer_with_other_sensors_and_settings_is_used():
    team = Team()
    other = {"sensors.main.range_std": 0.2, "filter.type": "phd", "motion.model": "stop_and_go"}
    team.peers["b"], team.targets = new_peer("b", **other), [(2.0, 1.0), (11.0, -2.0)]
    team.run(3, nobody)
    team.run(3)
    assert team.ids("a") == team.ids("b")
    assert team.peers["a"].tracker.sensors["b/main"].settings.range_std == 0.2
    assert list(team.peers["a"].belief().learned) == ["main"]


def test_a_wrong_clock_harms_nobody_else_and_is_named_by_all():
    team = Team("abc")
    team.clocks["c"], team.targets = 2.0, [(2.0, 1.0), (11.0, -2.0)]
    team.peers["c"].route = np.array([[20.0, 0.0], [15.0, 0.0]])
    team.run(3)
    assert team.ids("a") == team.ids("b")
    assert team.peers["a"].tracker.time == team.time
    assert team.peers["a"].roster.problem(team.time) == "c's clock is 2.0 s ahead"
    assert team.peers["c"].roster.problem(team.time + 2).startswith("c's own clock is 2.0 s ahead")
    assert team.peers["a"].roster.teammates(team.time)[1].path[-1].tolist() == [15.0, 0.0]


def test_a_silent_peers_claim_gives_way_to_all_the_ground_that_it_could_have_reached():
    team = Team(**{"robot.speed": 0.5})
    team.run(1)
    roster = team.peers["a"].roster
    assert [(mate.pose, mate.stray) for mate in roster.teammates(team.time)] == [(PLACES["b"], 0)]
    assert [bool(mate.stray) for mate in roster.teammates(team.time + CLAIM - 0.1)] == [False, True]
    (mate,) = roster.teammates(team.time + 60)
    assert (mate.name, mate.pose) == ("b", PLACES["b"])
    assert 30 < mate.stray < 31


CORRIDOR = {
    "area.x": [0, 10],
    "area.y": [0, 1.4],
    "world.walls": [0, -0.1, 10, -0.1, 0, 1.5, 10, 1.5],
    "world.starts": [3, 0.7, 0, 7, 0.7, 3.14],
    "world.targets": [9, 0.7, 0, 0, 1, 0.7, 0, 0],
    "robot.count": 2,
    "robot.speed": 0.6,
    "team.fusion": "peer",
}


@pytest.mark.parametrize("cut_off", [0, 2])
def test_peers_that_see_nothing_stand_while_their_link_is_lost_and_then_drive_on(cut_off):
    config = load_config("radio", {**CORRIDOR, "team.outages": [1, 12, cut_off]})
    steps = list(run_closed_loop(config, 0, steps=80))
    assert min(step.poses[0].distance_to(step.poses[1]) for step in steps) > 0.6
    # By then the other could have reached any part of the corridor.
    lost = [step for step in steps if 10.5 < step.time < 12]
    assert lost[0].poses == lost[-1].poses != steps[-1].poses
    assert "robot2 has gone silent" in lost[-1].decisions[0].status


@pytest.mark.parametrize(("view", "drives"), [(6.28, True), (1.0, False)])
def test_only_a_robot_with_a_wide_view_works_on_beside_a_silent_peer(view, drives):
    area = {"area.x": [-5, 5], "area.y": [-5, 5]}
    config = load_config("lidar", {**area, "sensors.lidar.field_of_view": view})
    tracker, planner = (kind(config, np.random.default_rng(0)) for kind in (Tracker, Planner))
    tracker.process(Scan(1.0, PLACES["a"], np.zeros(0), np.zeros(0)))
    silent = Teammate(PLACES["b"], stray=100.0, name="b")
    (decision,) = planner.plan(tracker.belief(), [PLACES["a"]], 1.0, peers=[silent])
    assert bool(decision.goal) == drives


def full_packet():
    """With a scan, a horizon, a route, tracks and a picture."""
    team = Team()
    team.targets, team.peers["b"].route = [(11.0, -2.0)], np.array([[10.0, 0.0], [12.0, 0.0]])
    team.run(3, nobody)
    team.run(2.2)
    packets = [packet for packet in map(decode, team.sent) if packet.robot == "b"]
    packet = next(p for p in packets if p.summary and p.summary.picture)
    scan = replace(packet.scans[-1], horizon=Horizon(-3.0, 3.0, np.array([4.0, 4.0])))
    return replace(packet, scans=[scan])


def test_a_peer_cannot_make_us_import_code(tmp_path, monkeypatch):
    (tmp_path / "named_by_a_peer.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    packet, peer = full_packet(), new_peer("a")
    peer.receive(
        encode(replace(packet, sensors={"main": {"model": "named_by_a_peer:x"}})), packet.time
    )
    assert "model of its own" in peer.roster.problem(packet.time)


@pytest.mark.parametrize(
    "data",
    [b"", b"x" * (MAX_BYTES + 1), zlib.compress(b" " * 10**7 + b"1"), zlib.compress(b"[" * 10**5)],
    ids=["empty", "oversized", "inflates", "nested"],
)
def test_what_is_no_packet_is_dropped_and_counted(data):
    peer = new_peer("a")
    assert not peer.receive(data, 100.0)
    assert peer.roster.drops.counts["malformed"] == 1


def places_in(value):
    keys = list(value) if isinstance(value, dict) else range(min(len(value), 4))
    for key in keys:
        yield value, key
        if isinstance(value[key], (dict, list)):
            yield from places_in(value[key])


def test_no_wrong_value_anywhere_in_a_packet_stops_or_poisons_the_filter():
    packet, rng = full_packet(), np.random.default_rng(0)
    body, dropped = json.loads(zlib.decompress(encode(packet))), 0
    wrong = [None, "text", [], {}, [[1.0]], float("nan"), -1, 0, 9e7, 10**400]
    own = Scan(packet.time, PLACES["a"], np.array([2.0]), np.array([0.0]))
    for holder, key in list(places_in(body)):
        right = holder[key]
        for index in rng.permutation(len(wrong))[:2]:
            holder[key], peer = wrong[index], new_peer("a")
            peer.process(own)
            peer.receive(zlib.compress(json.dumps(body).encode()), packet.time)
            peer.process(replace(own, time=packet.time + 0.1))
            assert np.isfinite(peer.belief().states).all()
            assert decode(peer.packet(packet.time + 0.1, PLACES["a"])).robot == "a"
            dropped += peer.roster.drops.counts["malformed"]
        holder[key] = right
    assert dropped > 50


def test_a_lidars_horizon_is_sent_coarsely_and_hides_no_detection():
    peer, depths = new_peer("a"), np.full(720, 1.0)
    depths[360] = 3.3
    horizon = Horizon(-np.pi, np.pi / 360, depths)
    peer.process(Scan(1.0, PLACES["a"], np.array([3.0]), np.array([0.004]), horizon=horizon))
    sent = decode(peer.packet(1.0, None)).scans[0].horizon
    assert len(sent.distances) == 90
    assert sent.reaches(np.array([0.004, 1.0]), np.array([3.0, 3.0])).tolist() == [True, False]


def test_the_link_loses_delays_and_cuts_as_set():
    link = Link(TeamSettings("peer", 0.3, 0.5, (10.0, 20.0, 3.0)), robot=0, seed=0)
    for _ in range(2000):
        link.send(b"heard", sender=1, time=15.0)
        link.send(b"cut off", sender=2, time=15.0)
    assert not list(link.arrivals(15.4))
    arrived = [data for _, data in link.arrivals(15.5)]
    assert set(arrived) == {b"heard"}
    assert abs(len(arrived) - 1400) < 5 * np.sqrt(2000 * 0.3 * 0.7)


def test_simulated_peers_that_start_side_by_side_part_without_touching():
    starts = [9.0, 10.0, 0.0, 10.0, 10.0, 3.14]
    changes = {"robot.count": 2, "team.fusion": "peer", "team.loss": 0.3, "world.starts": starts}
    steps = run_closed_loop(load_config("room", changes), seed=0, steps=50)
    gaps = [step.poses[0].distance_to(step.poses[1]) for step in steps]
    assert min(gaps) > 0.6
    assert max(gaps) > 4.0


def test_each_antenna_stays_apart_in_both_filters():
    sender, receiver, units = new_peer("b"), new_peer("a"), []
    for peer in (sender, receiver):
        process = peer.tracker.process
        peer.tracker.process = lambda scan, process=process: (
            units.append(scan.unit),
            process(scan),
        )
    for unit in (0, 3):
        sender.process(Scan(100 + unit / 50, PLACES["b"], np.zeros(0), np.zeros(0), unit=unit))
    receiver.receive(sender.packet(100.1, PLACES["b"]), 100.1)
    assert units == [0, 3, 0, 3]
