"""cyclone.yaml in vector lanes against the plain scalar kernels, and its cost with more markers."""

import argparse
from pathlib import Path
from typing import Any

from harness import INPUTS, execute, motes, positive, print_table, progress, scratch, summary, verdict

MARKERS = 65536
CASES = {
    "plain": (1, 1, "plain"),
    "tuned": (1, 1, "tuned"),
    "tuned, 2 threads": (1, 2, "tuned"),
    "tuned, 3 times the markers": (3, 1, "tuned"),
    "tuned, 10 times the markers": (10, 1, "tuned"),
}
# These are short, and so vary most. They run three times, in turn, and the median counts.
REPEATED = ["tuned", "tuned, 2 threads"] * 2


def measure(folder: Path, steps: int, times: int, threads: int, kernel: str) -> dict[str, Any]:
    settings = [f"time.steps={steps}", f"markers.count={times * MARKERS}", f"numerics.kernel={kernel}"]
    options = ("-o", "run", "--overwrite", "--device", "cpu", "--threads", threads)
    execute(motes("run", INPUTS / "cyclone.yaml", *options, overrides=[*settings, "output=null"]), folder)
    return summary(folder / "run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=positive, default=160)
    steps = parser.parse_args().steps
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in CASES}
    with scratch() as folder:
        for name in (*CASES, *REPEATED):
            progress(name)
            runs[name].append(measure(folder, steps, *CASES[name]))
    rows, cost = [], {}
    for name, repeats in runs.items():
        found = sorted(repeats, key=lambda run: run["seconds"]["loop"])[len(repeats) // 2]
        scale = 1e9 / (steps * CASES[name][0] * MARKERS)
        cost[name] = scale * found["seconds"]["loop"]
        stages = (f"{scale * found['stages'][stage]:.0f}" for stage in ("push", "deposit", "field"))
        growth = found["results"]["modes"][0]["growth_rate"]
        rows.append(
            [name, f"{cost[name]:.0f}", *stages, f"{cost['plain'] / cost[name]:.2f}", f"{growth:.4f}"]
        )
    headings = ["Case", "Step", "Push", "Deposit", "Field", "Times plain", "Growth rate"]
    print_table(f"cyclone.yaml: ns per marker and step, over {steps} steps", headings, rows)
    print(f"Two threads are {cost['tuned'] / cost['tuned, 2 threads']:.2f} times as fast as one.")
    print(verdict("5 times the plain kernel", cost["plain"] >= 5 * cost["tuned"]))
    scaled = cost["tuned, 10 times the markers"] <= 1.25 * cost["tuned"]
    print(verdict("At most 25% dearer per marker with ten times as many", scaled))


if __name__ == "__main__":
    main()
