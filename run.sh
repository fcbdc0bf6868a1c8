#!/usr/bin/env bash
# Sets up whatever a command needs in .run/, then runs it from the source in this checkout.
set -euo pipefail

usage() {
  cat <<'END'
usage: ./run.sh sim [--headless] [--config NAME|FILE] [--steps N] [--seed S] [--out DIR] ...
       ./run.sh test [PYTEST ARGUMENTS]
       ./run.sh replay RECORDING --config NAME|FILE --out DIR ...
       ./run.sh experiment --config NAME|FILE --out DIR ...
       ./run.sh exec COMMAND ...     any command, with the nodes and the test tools set up

Add --help after a command for its options. Delete .run/ to undo the set-up.
END
}

command=${1:-}
case $command in
  sim) needs=(ros) ;;
  test | exec) needs=(ros test) ;;
  replay | experiment) needs=(core) ;;
  -h | --help | help) usage && exit ;;
  *) usage >&2 && exit 2 ;;
esac
shift

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
# shellcheck source=scripts/set_up.sh
source "$root/scripts/set_up.sh"
set_up "${needs[@]}"

case $command in
  sim) exec python -m phd_sensor_control.ros.run_sim "$@" ;;
  test)
    (($#)) || set -- -n 2 --dist loadgroup
    cd "$root" && exec python -m pytest "$@"
    ;;
  exec) exec "$@" ;;
  *) exec python -m phd_sensor_control.cli "$command" "$@" ;;
esac
