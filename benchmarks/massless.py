"""What massless bodies add to the loop of plummer.yaml, against as many more stars."""

import argparse
from collections.abc import Iterator

from harness import PLUMMER, loop_seconds, positive, print_table, progress, run_deck, scratch

ROUNDS = 2  # of which the best counts


def best_loop(stars: int, massless: int) -> float:
    progress(f"{stars} stars and {massless} massless")
    overrides = [f"bodies.stars.count={stars}", "time.end=0.25", "output.snapshots=null"]
    overrides += ["gravity.forces=direct"]
    overrides += [f"bodies.rogues={{like: stars, count: {massless}, mass: 0}}"] if massless else []
    times = []
    with scratch() as folder:
        for _ in range(ROUNDS):
            run_deck(PLUMMER, folder, overrides)
            times.append(loop_seconds(folder / "run"))
    return min(times)


def rows(count: int) -> Iterator[list[str]]:
    alone = best_loop(count, 0)
    yield [f"{count:,}", "0", f"{alone:.2f}", ""]
    for stars, massless in ((2 * count, 0), *((count, times * count) for times in (1, 3, 10))):
        seconds = best_loop(stars, massless)
        added = 1e6 * (seconds - alone) / (stars + massless - count)
        yield [f"{stars:,}", f"{massless:,}", f"{seconds:.2f}", f"{added:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=positive, default=8192, help="of the stars that massless bodies join")
    found = list(rows(parser.parse_args().count))
    print_table("The loop to t = 0.25", ["Stars", "Massless", "Seconds", "µs for each added body"], found)


if __name__ == "__main__":
    main()
