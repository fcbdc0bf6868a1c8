"""Scores the `radio` example, out of the box, on simulated radios with one fault each."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test" / "core"))

from radio_scenes import SCENES, track


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--filter", default="lmb")
    options = parser.parse_args()
    print("| Scene | Tagged (m) | In the ellipse (%) | Unlabelled (m) | In the ellipse (%) |")
    print("|---|---|---|---|---|")
    for name, scene in SCENES.items():
        cells = [name.capitalize()]
        for labelled in (True, False):
            runs = [
                track(replace(scene, labelled=labelled), seed, filter__type=options.filter)
                for seed in range(options.runs)
            ]
            ospa, coverage = np.mean([(run.ospa, run.coverage) for run in runs], axis=0)
            cells += [f"{ospa:.2f}", f"{100 * coverage:.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
