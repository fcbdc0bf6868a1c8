"""Which entries in Nav2's lists of goals mean that the user has taken over."""

import pytest

from phd_sensor_control.control.driving.goal_ledger import (
    GoalLedger,
    ListedGoal,
    Stage,
    new_goal_id,
)

ACTION, THROUGH, WAYPOINTS = "navigate_to_pose", "navigate_through_poses", "follow_waypoints"
FIRST, SECOND, THEIRS, RELAYED = new_goal_id(), new_goal_id(), b"the user's", b"relayed"
ENDINGS = [Stage.SUCCEEDED, Stage.CANCELLED, Stage.ABORTED]


def goal(name, stage=Stage.UNDER_WAY, accepted=101.0):
    return ListedGoal(name, accepted, stage)


@pytest.fixture
def ledger():
    driving = GoalLedger(ACTION)
    driving.note_driving(100.0)
    driving.read(ACTION, [goal(FIRST)])
    return driving


@pytest.mark.parametrize("ending", [Stage.SUCCEEDED, Stage.ABORTED])
def test_our_goals_may_end_and_replace_each_other(ledger, ending):
    ledger.read(ACTION, [goal(FIRST, ending), goal(SECOND)])
    assert (ledger.takeover, ledger.ours_under_way) == ("", [SECOND])


@pytest.mark.parametrize("action", [ACTION, THROUGH, WAYPOINTS])
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_seen_under_way", [True, False])
def test_a_users_goal_counts_after_its_end_until_they_hand_back(
    ledger, action, ending, is_seen_under_way
):
    if is_seen_under_way:
        ledger.read(action, [goal(THEIRS)])
    ledger.read(action, [goal(THEIRS, ending)])
    assert f"{action} was sent a goal that is not ours" in ledger.takeover
    assert ("aborted" in ledger.takeover) == (ending is Stage.ABORTED)
    ledger.hand_back()
    ledger.read(action, [goal(THEIRS, ending)])
    assert not ledger.takeover


def test_the_robot_cannot_be_handed_back_between_two_waypoints(ledger):
    ledger.read(WAYPOINTS, [goal(b"the tour")])
    ledger.read(ACTION, [goal(THEIRS, Stage.SUCCEEDED)])
    ledger.hand_back()
    assert ledger.takeover == "follow_waypoints is busy with a goal that is not ours"
    ledger.read(WAYPOINTS, [goal(b"the tour", Stage.SUCCEEDED)])
    assert ledger.takeover


@pytest.mark.parametrize("has_driven", [False, True])
def test_of_the_goals_from_before_the_start_only_a_running_one_counts(has_driven):
    ledger, old = GoalLedger(ACTION), [goal(FIRST, Stage.CANCELLED, 90.0)]
    if has_driven:
        ledger.note_driving(100.0)
    ledger.read(ACTION, [*old, goal(THEIRS, Stage.SUCCEEDED, 91.0)])
    assert not ledger.takeover
    ledger.read(THROUGH, [goal(THEIRS, accepted=92.0)])
    assert "busy" in ledger.takeover


def test_goals_count_after_the_clock_has_stepped_back(ledger):
    ledger.note_driving(5.0)
    ledger.read(THROUGH, [goal(THEIRS, Stage.ABORTED, 6.0)])
    assert ledger.takeover


@pytest.mark.parametrize("name", [FIRST, SECOND], ids=["listed before", "never listed"])
def test_a_cancel_by_someone_else_counts_once(ledger, name):
    ledger.read(ACTION, [goal(name, Stage.CANCELLED)])
    assert ledger.takeover == "our goal was cancelled by someone else"
    ledger.hand_back()
    ledger.read(ACTION, [goal(name, Stage.CANCELLED)])
    assert not ledger.takeover


@pytest.mark.parametrize("order", [1, -1])
def test_a_cancel_by_our_own_nodes_does_not_whichever_is_heard_first(ledger, order):
    steps = [
        lambda: ledger.note_withdrawal(FIRST),
        lambda: ledger.read(ACTION, [goal(FIRST, Stage.CANCELLED)]),
    ]
    for step in steps[::order]:
        step()
    assert not ledger.takeover


def test_a_goal_that_we_sent_by_topic_accounts_for_one_listed_goal(ledger):
    ledger.note_relayed(101.0)
    ledger.read(ACTION, [goal(RELAYED)])
    assert (ledger.takeover, ledger.ours_under_way) == ("", [RELAYED])
    ledger.read(ACTION, [goal(RELAYED, Stage.ABORTED), goal(THEIRS)])
    assert "busy" in ledger.takeover
    assert not ledger.ours_under_way


def test_one_that_nav2_never_took_up_excuses_no_later_goal(ledger):
    ledger.note_relayed(101.0)
    ledger.read(ACTION, [goal(THEIRS, accepted=104.0)])
    assert "busy" in ledger.takeover


def test_a_goal_that_died_with_nav2_does_not_block_the_hand_back(ledger):
    ledger.read(THROUGH, [goal(THEIRS)])
    ledger.note_server_gone(THROUGH)
    assert ledger.takeover
    ledger.hand_back()
    assert not ledger.takeover
