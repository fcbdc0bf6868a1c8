"""Error, share in the ellipse, id switches and CPU time for each scene in the manual.

    python benchmarks/scoreboard.py [DATA] [--only PATTERN...] [--save F] [--against F]

DATA holds `recordings/` and `bags/`; rows whose data is absent are named and left out. The whole
board makes few runs of each row, to take under ten minutes. Rows that are named with `--only` get
as many runs as the manual's figures have.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import score_drawn_radios
import score_lidar
import score_recordings
import score_simulations
import score_walkers
from scoring_rows import CPU, ELLIPSE, ERROR, SWITCHES, Run

from phd_sensor_control.overrides import add_set_option

COLUMNS = (ERROR, ELLIPSE, SWITCHES, CPU)


def all_rows():
    parts = score_recordings, score_lidar, score_simulations, score_drawn_radios, score_walkers
    return [row for part in parts for row in part.rows()]


def mean_and_error(values):
    values = np.array(values, dtype=float)
    if not len(values := values[~np.isnan(values)]):
        return ""
    spread = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0.0
    return f"{float(f'{values.mean():.3g}'):g}" + f" ± {spread:.2g}" * bool(spread > 1e-9)


def cells(row, runs, earlier):
    """`runs` and `earlier` hold each seed's figures. They are compared on the seeds of both."""
    shared = [seed for seed in runs if seed in earlier]

    def column(name):
        now = mean_and_error([figures.get(name, np.nan) for figures in runs.values()])
        before = mean_and_error([earlier[seed].get(name, np.nan) for seed in shared])
        return now if before in ("", now) else f"{before} → {now}"

    others = [name for name in next(iter(runs.values())) if name not in COLUMNS]
    notes = [f"{name}: {column(name)}" for name in others]
    changes = [runs[seed][ERROR] - earlier[seed][ERROR] for seed in shared]
    if len(changes) > 1 and any(changes):
        notes.insert(0, f"change of error: {mean_and_error(changes)}")
    return [row.name, str(len(runs)), row.error, *map(column, COLUMNS), "; ".join(notes)]


def parse_arguments(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, nargs="?", default=Path("data"))
    parser.add_argument("--only", nargs="+", metavar="PATTERN", help="rows, such as 'still/*'")
    parser.add_argument("--quick", action="store_true", help="few runs, even with --only")
    parser.add_argument("--runs", type=int, help="this many runs of every row")
    parser.add_argument("--seed", type=int, default=0, help="the first; tune on seeds from 1000")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep every run's figures")
    parser.add_argument("--against", type=Path, metavar="FILE", help="show saved figures beside")
    add_set_option(parser)
    options, rows = parser.parse_args(arguments), all_rows()
    for pattern in options.only or ():
        if not any(fnmatch(row.name, pattern) for row in rows):
            parser.error(f"no row is named {pattern}; there are {', '.join(r.name for r in rows)}")
    return options, [r for r in rows if any(fnmatch(r.name, p) for p in options.only or "*")]


def main(arguments=None):
    options, rows = parse_arguments(arguments)
    earlier = json.loads(options.against.read_text()) if options.against else {}
    if absent := [row for row in rows if row.needs and not (options.data / row.needs).exists()]:
        print(
            f"Not in {options.data}: {', '.join(sorted({r.needs for r in absent}))}",
            file=sys.stderr,
        )
    is_quick, board = options.quick or not options.only, {}
    print(f"| Row | Runs | Measure | {' | '.join(n[0].upper() + n[1:] for n in COLUMNS)} | Also |")
    print("|---" * (4 + len(COLUMNS)) + "|", flush=True)
    pool = ProcessPoolExecutor(options.jobs)
    try:
        started = {}
        for row in (row for row in rows if row not in absent):
            count = options.runs or (row.quick_runs if is_quick else row.runs)
            for seed in range(options.seed, options.seed + count):
                run = Run(seed, options.data, dict(options.set))
                started.setdefault(row, {})[str(seed)] = pool.submit(row.measure, run)
        for row, futures in started.items():
            runs = board[row.name] = {seed: future.result() for seed, future in futures.items()}
            print(f"| {' | '.join(cells(row, runs, earlier.get(row.name, {})))} |", flush=True)
            if options.save:
                options.save.write_text(json.dumps(board, default=float))
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    main()
