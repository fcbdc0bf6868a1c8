"""`ros2 run phd_sensor_control task`: gives a running planner a new task."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import rclpy
from rclpy.exceptions import InvalidNamespaceException
from rclpy.utilities import remove_ros_args

from phd_sensor_control.srv import SetTask

_PATIENCE = 10.0  # s


def main(arguments: Sequence[str] | None = None) -> int:
    words = ["task", *(sys.argv[1:] if arguments is None else arguments)]
    options = vars(_parser().parse_args(remove_ros_args(words)[1:]))
    rclpy.init(args=words)
    try:
        node = rclpy.create_node("phd_task", namespace=options.pop("namespace"))
        client = node.create_client(SetTask, "phd_planner/set_task")
        answer = None
        if client.wait_for_service(_PATIENCE):
            future = client.call_async(SetTask.Request(**options))
            rclpy.spin_until_future_complete(node, future, timeout_sec=_PATIENCE)
            answer = future.result()
    except InvalidNamespaceException as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()
    if answer is None:
        sys.exit(f"error: no planner answers in {node.get_namespace()}; see --namespace")
    if not answer.success:
        sys.exit(f"error: {answer.message}")
    print(answer.message)
    return 0


def _whole(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"must be a whole number, got {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="task", description="Give a running planner a new task.")
    kinds = parser.add_subparsers(dest="kind", required=True)
    search = kinds.add_parser("search", help="search the whole area, or a polygon")
    search.add_argument("polygon", nargs="*", type=float, metavar="X Y", help="its corners")
    follow = kinds.add_parser("follow", help="follow a track, a tag, or the first target found")
    follow.add_argument("track", nargs="?", type=_whole, default=-1, help="a track's id")
    follow.add_argument("--tag", default="")
    pause = kinds.add_parser("pause", help="stand still until the next task")
    for kind in (search, follow, pause):
        kind.add_argument("--robot", type=_whole, default=0, help="from 1 (default: all)")
        kind.add_argument("--namespace", default="", help="of the planner; `sim` in a simulation")
    return parser


if __name__ == "__main__":
    sys.exit(main())
