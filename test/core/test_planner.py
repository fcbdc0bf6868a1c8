from dataclasses import replace

import numpy as np
import pytest
from core_support import configured
from planner_support import (
    HERE,
    YARD,
    belief_after,
    belief_of,
    blob,
    coverage_of,
    gap_to_points,
    glide,
    map_of,
    planner_for,
    search_empty_ground,
    unsearched_only_near,
)

from phd_sensor_control.config import ConfigError, load_config
from phd_sensor_control.control.lookahead import Lookahead
from phd_sensor_control.control.planner import Refusal, Teammate
from phd_sensor_control.control.policies import Greedy
from phd_sensor_control.control.rewards import Renyi
from phd_sensor_control.models.geometry import Pose
from phd_sensor_control.simulation.closed_loop import run_closed_loop

BRISK = {"scan_period": 1.0, "robot__speed": 1.0, "planner__replan_period": 4.0}
OFFICES = [(-10, 1, -8, 1), (-6.8, 1, 7, 1), (8.2, 1, 10, 1), (0, 1, 0, 4)]
OFFICES += [(x, -y, x2, -y2) for x, y, x2, y2 in OFFICES]
OFFICE_FLOOR = {**YARD, "area__y": [-4, 4], "sensors__s__max_range": 5.0, **BRISK}


def test_the_papers_seventeen_candidates_and_none_outside_the_area():
    config, corner = load_config("paper"), Pose(10, 10)
    (decision,) = planner_for(config).plan(belief_after(config, pose=corner), [corner], 1.0)
    places = decision.candidates[:, :2]
    assert len(places) == len(np.unique(places.round(6), axis=0)) == 17
    assert set(np.hypot(*(places - 10).T).round(6)) == {0, 50, 100}
    assert (np.isfinite(decision.rewards) == (places > 0).all(axis=1)).all()
    assert set(decision.refusals) == {"", Refusal.FENCE}


def test_goes_where_nobody_has_looked_and_faces_it():
    config = configured(sensors__s__field_of_view=1.0, **YARD)
    belief = unsearched_only_near(belief_after(config), 0, -3)
    goal = planner_for(config).plan(belief, [HERE], 1.0)[0].goal
    assert np.cos(np.arctan2(-3 - goal.y, -goal.x) - goal.yaw) > 0.85


def test_a_viewpoint_where_the_robot_already_counts_as_arrived_is_no_candidate():
    config = configured(**YARD)
    belief = belief_after(config)
    viewpoint = planner_for(config).plan(belief, [HERE], 1.0)[0].candidates[17]
    beside = Pose(viewpoint[0] + config.planner.goal_tolerance / 2, viewpoint[1])
    (decision,) = planner_for(config).plan(belief, [beside], 1.0)
    gaps = np.hypot(*(decision.candidates[1:, :2] - beside[:2]).T)
    assert gaps.min() > config.planner.goal_tolerance


def test_lookahead_crosses_dull_ground_within_its_budget():
    ahead = {"planner__horizon": 4, "planner__budget": 240, "filter__birth_rate": 1e-9}
    config = configured(robot__motion="jump", **ahead, **YARD)
    belief, evaluated = unsearched_only_near(belief_after(config), -7.5, 0), []

    def counted(what_if):
        evaluated.append(len(what_if.poses))
        return Renyi()(what_if)

    assert planner_for(config).plan(belief, [HERE], 1.0)[0].rewards.max() < 1e-6
    planner = planner_for(config, policy=Lookahead(counted, config.planner))
    assert planner.plan(belief, [HERE], 1.0)[0].goal.x < -1
    assert 17 < sum(evaluated) <= 17 + 240


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
@pytest.mark.parametrize("policy", ["renyi", "kl", "pent", "lookahead", "random", "lawnmower"])
def test_every_filter_and_policy_plans_a_route(kind, policy):
    config = configured(filter__type=kind, planner__policy=policy, planner__budget=16, **YARD)
    (decision,) = planner_for(config).plan(belief_after(config, [(2, 1)]), [HERE], 1.0)
    assert np.isfinite(decision.rewards).sum() > 50
    assert decision.route[[0, -1]].tolist() == [[0, 0], list(decision.goal[:2])]


def test_a_reward_of_your_own_gets_one_row_before_and_the_whole_route_after():
    config, seen = configured(**YARD), []

    def swept(what_if):
        assert len(what_if.before.known.particles) == len(what_if.before.undetected) == 1
        assert what_if.after.known.particles.shape == (len(what_if.poses), what_if.states.shape[1])
        cells = (what_if.after.undetected < 0.5 * what_if.before.undetected).sum(axis=1)
        seen.append(cells.max())
        return cells

    belief = belief_after(config, [(2, 1)])
    planner_for(config, policy=Greedy(swept)).plan(belief, [HERE], 1.0)
    one_view = np.pi * 3**2 / belief.undetected.resolution**2
    assert max(seen) > 1.3 * one_view


def test_a_policy_of_your_own_may_ask_the_forecast_itself():
    class Myopic:
        reconsiders = True

        def scores(self, situation):
            looks = situation.knowledge, situation.candidates, situation.delays
            return situation.forecast.evaluate(*looks, Renyi())[0]

    config = configured(filter__birth_rate=1e-6, **YARD)
    belief = unsearched_only_near(belief_after(config), 5, 0)
    goal = planner_for(config, policy=Myopic()).plan(belief, [HERE], 1.0)[0].goal
    assert goal.distance_to(Pose(5, 0)) < 3


def test_holds_a_goal_until_it_is_clearly_beaten_or_reached():
    config = configured(filter__birth_rate=1e-4, **YARD)
    planner, blank = planner_for(config), belief_after(config)
    east, west = unsearched_only_near(blank, 6, 0), unsearched_only_near(blank, -6, 0)
    first = planner.plan(east, [HERE], 1.0)[0].goal
    assert first.x > 3
    assert planner.plan(east, [Pose(0.3, 0)], 4.0)[0].goal == first
    beaten = planner.plan(west, [Pose(0.5, 0)], 7.0)[0].goal
    assert beaten.x < -3
    assert planner.plan(east, [beaten], 7.1)[0].goal.x > 3


@pytest.mark.parametrize("driving", [True, False])
def test_a_robot_that_makes_no_progress_tries_another_way(driving):
    config = configured(filter__birth_rate=1e-4, **YARD)
    planner, belief = planner_for(config), unsearched_only_near(belief_after(config), 6, 0)
    plans = [planner.plan(belief, [HERE], float(now), driving)[0] for now in range(1, 15)]
    assert len({plan.goal for plan in plans[:10]}) == 1
    first, last = (np.arctan2(*plan.route[1, ::-1]) for plan in (plans[0], plans[-1]))
    assert (abs(last - first) > 0.5) == driving


def test_a_goal_that_is_given_up_is_shunned_for_a_while():
    config = configured(**YARD)
    planner, belief = planner_for(config), belief_after(config)
    failed = planner.plan(belief, [HERE], 1.0)[0].goal
    planner.give_up(0)
    (decision,) = planner.plan(belief, [HERE], 1.1)
    assert decision.goal.distance_to(failed) >= config.planner.step / 2
    assert Refusal.FAILED in decision.refusals
    assert Refusal.FAILED not in planner.plan(belief, [HERE], 70.0, driving=False)[0].refusals


def test_drops_a_goal_that_a_target_blocks():
    config = configured(**YARD)
    planner, blank = planner_for(config), belief_after(config)
    goal = planner.plan(blank, [HERE], 1.0)[0].goal
    belief = belief_of([blob([*goal[:2], 0, 0])], undetected=blank.undetected)
    assert gap_to_points(planner.plan(belief, [HERE], 1.1)[0].route, goal[:2]) >= 1.0


def first_move(config, belief):
    """A robot that reads only ranges first waits for a target that may be touching it to pass."""
    planner = planner_for(config)
    decisions = (planner.plan(belief, [HERE], time)[0] for time in np.arange(1, 45, 0.5))
    return next(decision for decision in decisions if decision.goal)


@pytest.mark.parametrize("motion", ["drive", "jump"])
def test_backs_away_from_a_near_target(motion):
    config = configured(robot__motion=motion, planner__step=0.2, **YARD)
    belief = belief_of([blob([0.4, 0, 0, 0])], undetected=belief_after(config).undetected)
    route = first_move(config, belief).route
    assert gap_to_points(route, (0.4, 0)) >= 0.39
    assert np.hypot(*(route[-1] - (0.4, 0))) > 0.42


def test_no_route_crosses_the_course_of_a_walker():
    config = configured(filter__birth_rate=1e-4, **YARD)
    grid = unsearched_only_near(belief_after(config), 7, 0).undetected
    belief = belief_of([blob([1.5, -1.4, 0, 1.4])], undetected=grid)
    (decision,) = planner_for(config, policy=Greedy(Renyi().search)).plan(belief, [HERE], 1)
    assert decision.goal.x > 3
    assert gap_to_points(decision.route, [(1.5, y) for y in np.linspace(-1.4, 1.4)]) > 0.9


@pytest.mark.parametrize("radius", [0.6, 0.9, 1.2])
def test_moves_off_the_centre_of_a_tight_ring(radius):
    config, angles = configured(**YARD), np.linspace(0, 2 * np.pi, 500)
    ring = np.array([radius * np.cos(angles), radius * np.sin(angles), 0 * angles, 0 * angles])
    belief = replace(belief_of([ring], undetected=belief_after(config).undetected), estimates=())
    assert first_move(config, belief).goal.distance_to(HERE) > 0.3


def test_turns_aside_to_tell_a_target_from_its_mirror_image():
    config = configured(motion__model="static", sensors__s__max_range=8.0, planner__standoff=0)
    images = np.hstack([blob([0, 3]), blob([0, -3])])
    goal = planner_for(config).plan(belief_of([images]), [HERE], 1.0)[0].goal
    assert abs(goal.y) > 0.5


@pytest.mark.parametrize(("pose", "why"), [(None, "unknown"), (Pose(10.5, 0), "outside the area")])
def test_stands_still_and_says_why(pose, why):
    config = configured(**YARD)
    (decision,) = planner_for(config).plan(belief_after(config), [pose], 1.0)
    assert decision.goal is None
    assert why in decision.status


def test_gives_a_reason_for_each_refusal_and_the_parts_of_the_choice():
    config = configured(planner__step=2.0, motion__noise=1e-6, **YARD)
    belief = belief_of([blob([0, 2, 0, 0], 0.2)], undetected=belief_after(config).undetected)
    planner = planner_for(config, map_of([(2, -10, 2, 10)]))
    planner.see(coverage_of(np.array([[-2.0], [0.0]]), 1.0, np.pi))
    (decision,) = planner.plan(belief, [HERE], 1.0, peers=[Teammate(Pose(0, -2))])

    def refusal_at(*place):
        return decision.refusals[np.hypot(*(decision.candidates[:, :2] - place).T).argmin()]

    assert [refusal_at(2, 0), refusal_at(4, 0)] == [Refusal.WALL, Refusal.NO_ROUTE]
    assert [refusal_at(0, 2), refusal_at(-2, 0)] == [Refusal.TARGET, Refusal.OBSTACLE]
    assert refusal_at(0, -2) == Refusal.ROBOT
    assert (np.array(decision.refusals) == "").tolist() == np.isfinite(decision.rewards).tolist()
    assert set(decision.parts) == {"search", "tracking"}
    assert sum(decision.parts.values()) == pytest.approx(decision.rewards.max())
    assert "% search" in decision.status


@pytest.mark.parametrize(
    "settings",
    [{"planner__policy": "lawnmower"}, {}, {"filter__survival": 0.7, "filter__birth_rate": 0.3}],
)
def test_searches_every_room(settings):
    config, walls = configured(**settings, **OFFICE_FLOOR), map_of(OFFICES, (-10, -4, 10, 4))
    planner, least = planner_for(config, walls), np.inf
    for _, belief in search_empty_ground(config, planner, [HERE], 130, walls):
        least = np.minimum(least, belief.undetected.mass / belief.undetected.ceiling)
    assert (least < 0.3).mean() > 0.97


def test_a_second_robot_leaves_the_first_ones_ground_alone():
    config = configured(robot__count=2, robot__motion="jump", **YARD)
    first, second = planner_for(config).plan(belief_after(config), [HERE, HERE], 1.0)
    assert first.goal.distance_to(second.goal) > 2.5


def test_leaves_the_ground_along_a_peers_route_to_the_peer():
    config = configured(filter__birth_rate=1e-4, **YARD)
    blank = belief_after(config)
    both = sum(unsearched_only_near(blank, x, 0).undetected.mass for x in (5, -8))
    belief = replace(blank, undetected=replace(blank.undetected, mass=both))
    peer = Teammate(Pose(5, 8), Pose(5, -8), np.array([[5, 8], [5, -8.0]]))
    assert planner_for(config).plan(belief, [HERE], 1.0)[0].goal.x > 2
    assert planner_for(config).plan(belief, [HERE], 1.0, peers=[peer])[0].goal.x < -4


def test_robots_that_want_to_swap_ends_of_a_corridor_never_touch():
    config = configured(**{**OFFICE_FLOOR, "scan_period": 0.5, "filter__birth_rate": 1e-4})
    walls, poses = map_of([(-10, 1.2, 10, 1.2), (-10, -1.2, 10, -1.2)]), [Pose(-3, 0), Pose(3, 0)]
    planners = [planner_for(config, walls) for _ in poses]
    beliefs = [unsearched_only_near(belief_after(config), x, 0) for x in (9.5, -9.5)]
    heard = [Teammate(pose) for pose in poses]
    for step in range(24):
        # Each hears the other's plan one step late.
        plans = [
            planners[k].plan(beliefs[k], [poses[k]], step / 2, peers=[heard[1 - k]])[0]
            for k in (0, 1)
        ]
        heard = [
            Teammate(pose, plan.goal, plan.route) for pose, plan in zip(poses, plans, strict=True)
        ]
        poses = [glide(pose, plan, 0.5) for pose, plan in zip(poses, plans, strict=True)]
        assert poses[0].distance_to(poses[1]) > 2 * config.robot.radius


@pytest.mark.parametrize("motion", ["drive", "jump"])
def test_a_robot_whose_pose_is_lost_is_still_avoided(motion):
    config, other = configured(robot__count=2, robot__motion=motion, **YARD), Pose(2, 0)
    planner, belief = planner_for(config), belief_after(config)
    planner.plan(belief, [None, other], 1.0)
    decision = planner.plan(belief, [HERE, None], 1.1)[0]
    allowed = decision.candidates[np.isfinite(decision.rewards)]
    assert min(other.distance_to(Pose(*row)) for row in allowed) > 2 * config.robot.radius


def test_plans_with_the_sensor_as_the_filter_has_learned_it():
    config = configured(robot__motion="jump", **YARD)
    belief = belief_after(config)
    weak = replace(belief, learned={"s": {"detection_probability": 0.1}})
    usual, learned = (
        planner_for(config).plan(b, [HERE], 1.0)[0].rewards.max() for b in (belief, weak)
    )
    assert learned / usual == pytest.approx(((1 - 0.9**0.5) / (1 - 0.1**0.5)) ** 2, rel=0.01)


@pytest.mark.parametrize("kind", ["phd", "cphd", "lmb"])
def test_a_crowd_is_planned_for_by_its_least_certain_members(kind):
    config, counted = configured(filter__type=kind, robot__motion="jump", planner__standoff=0), []
    places = np.random.default_rng(0).uniform(-7, 7, (200, 2))
    clouds = [blob([*place, 0, 0], 0.5 if k < 10 else 0.02, 50) for k, place in enumerate(places)]

    def spreads(what_if):
        counted.append(what_if.states[0].reshape(-1, 50).std(axis=1))
        return Renyi()(what_if)

    planner = planner_for(config, policy=Greedy(spreads))
    assert np.isfinite(planner.plan(belief_of(clouds, kind), [HERE], 1.0)[0].rewards).all()
    assert (len(counted[0]), (counted[0] > 0.25).sum()) == (60, 10)


def test_the_count_of_part_of_a_crowd_is_thinned_and_ends_where_it_is_impossible():
    config, seen = configured(filter__type="cphd", robot__motion="jump", planner__standoff=0), []
    places = np.random.default_rng(0).uniform(-7, 7, (200, 2))
    belief = belief_of([blob([*place, 0, 0], 0.1, 50) for place in places], "cphd")

    def counted(what_if):
        seen.append(what_if.before.known)
        return Renyi()(what_if)

    planner_for(config, policy=Greedy(counted)).plan(belief, [HERE], 1.0)
    (counts,) = seen[0].counts
    assert len(counts) < 110
    assert counts @ np.arange(len(counts)) == pytest.approx(seen[0].particles.sum())


def test_the_lawnmower_sweeps_open_ground():
    config = configured(planner__policy="lawnmower", **BRISK, **YARD)
    least = np.inf
    for _, belief in search_empty_ground(config, planner_for(config), [Pose(-8, -8)], 130):
        least = np.minimum(least, belief.undetected.mass / belief.undetected.ceiling)
    assert (least < 0.3).mean() > 0.97


def test_the_lawnmower_paces_a_room_whose_door_someone_shuts():
    config = configured(planner__policy="lawnmower", **OFFICE_FLOOR)
    walls = map_of([*OFFICES, (-5, 1, -5, 4)], (-10, -4, 10, 4))
    planner, pose = planner_for(config, walls), Pose(-9, 3.2)
    belief = belief_of([blob([-7.4, 1.5, 0, 0])])
    for time in range(40):
        (decision,) = planner.plan(belief, [pose], time)
        assert decision.goal and gap_to_points(decision.route, (-7.4, 1.5)) > 1.0
        pose = glide(pose, decision, 1.0)


def test_a_closed_loop_with_a_reward_of_your_own_closes_in():
    def sharpness(what_if):
        before, after = what_if.before.known, what_if.after.known
        weights, places = after.particles, what_if.states[:2, None] - 500
        means = after.by_group(weights * [*places, (places**2).sum(axis=0)])
        means /= after.by_group(weights) + 1e-12
        spread = np.log1p(np.maximum(means[2] - means[0] ** 2 - means[1] ** 2, 0))
        return -(before.by_group(before.particles) * spread).sum(axis=1)

    *_, last = run_closed_loop(load_config("default", {"planner.policy": sharpness}), 0)
    assert np.hypot(*(last.truth.positions.mean(axis=1) - last.poses[0][:2])) < 300


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"planner__policy": "nowhere:reward"}, "planner.policy: cannot import nowhere:reward"),
        (
            {"planner__rings": 20, "planner__directions": 360, "planner__headings": 36},
            "259200 moves",
        ),
        ({"planner__policy": "lawnmower", "area__x": [0, 1e5], "area__y": [0, 1e5]}, "stops"),
        ({"planner__policy": "lawnmower"}, "needs an area"),
        ({"planner__fence": [0, 0, 1, 1, 2, 2]}, "planner.fence: needs three or more corners"),
    ],
)
def test_settings_that_cannot_be_planned_with_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        planner_for(configured(sensors__s__field_of_view=1.0, **settings))


def test_a_policy_of_your_own_may_build_on_the_scores_of_ours():
    class Northerly(Greedy):
        def scores(self, situation):
            return super().scores(situation) + situation.candidates[:, 1]

    config = configured(**YARD)
    planner = planner_for(config, policy=Northerly(Renyi()))
    (decision,) = planner.plan(belief_after(config), [HERE], 1.0)
    assert decision.goal.y > 5 and list(decision.parts) == ["reward"]


def test_keeps_further_from_a_larger_peer():
    config, peer = configured(**YARD), Teammate(Pose(3, 0), radius=1.5)
    (decision,) = planner_for(config).plan(belief_after(config), [HERE], 1.0, peers=[peer])
    allowed = decision.candidates[np.isfinite(decision.rewards)]
    assert min(peer.pose.distance_to(Pose(*row)) for row in allowed) > 1.5 + config.robot.radius
