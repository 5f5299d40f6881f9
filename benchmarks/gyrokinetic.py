"""cyclone.yaml in vector lanes, against the plain scalar kernels."""

import argparse
from typing import Any

from harness import (
    INPUTS,
    positive,
    print_table,
    progress,
    ratio_verdict,
    require_agreement,
    run_deck,
    scratch,
    summary,
)

TARGET_RATIO, AGREEMENT = 5, 1e-6
CASES = {"plain": ("plain", 1), "tuned": ("tuned", 1), "tuned, 2 threads": ("tuned", 2)}
# These are short, and so vary most. They run three times, in turn, and the median counts.
REPEATED = ["tuned", "tuned, 2 threads"] * 2


def measure(steps: int, kernel: str, threads: int) -> dict[str, Any]:
    overrides = [f"time.steps={steps}", f"numerics.kernel={kernel}", "output=null"]
    with scratch() as folder:
        run_deck(INPUTS / "cyclone.yaml", folder, overrides, threads)
        return summary(folder / "run")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=positive, default=160)
    steps = parser.parse_args().steps
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in CASES}
    for name in (*CASES, *REPEATED):
        progress(name)
        runs[name].append(measure(steps, *CASES[name]))
    rows, cost, growth = [], {}, {}
    for name, repeats in runs.items():
        found = sorted(repeats, key=lambda run: run["seconds"]["loop"])[len(repeats) // 2]
        scale = 1e9 / (steps * found["particles"])
        cost[name] = scale * found["seconds"]["loop"]
        stages = (f"{scale * found['stages'][stage]:.0f}" for stage in ("push", "deposit", "field"))
        growth[name] = found["results"]["modes"][0]["growth_rate"]
        require_agreement(f"the growth rate of {name}", growth[name] / growth["plain"] - 1, AGREEMENT)
        rows.append(
            [name, f"{cost[name]:.0f}", *stages, f"{cost['plain'] / cost[name]:.2f}", f"{growth[name]:.4f}"]
        )
    headings = ["Case", "Step", "Push", "Deposit", "Field", "Times plain", "Growth rate"]
    print_table(f"cyclone.yaml: ns per marker and step, over {steps} steps", headings, rows)
    print(ratio_verdict(cost["plain"] / cost["tuned"], TARGET_RATIO))


if __name__ == "__main__":
    main()
