"""The most that one core does: arithmetic in a matrix product, and memory in scaling an array in place."""

import argparse

import numpy as np
from harness import best_seconds, print_table
from threadpoolctl import threadpool_limits

_ORDER, _STREAM_BYTES = 2048, 1 << 30


def gigaflops(kind: type) -> float:
    matrix, other, product = np.ones((3, _ORDER, _ORDER), kind)
    return 2e-9 * _ORDER**3 / best_seconds(lambda: np.matmul(matrix, other, out=product))


def gigabytes_per_second() -> float:
    """Read and written bytes both count."""
    array = np.ones(_STREAM_BYTES // 8)
    return 2e-9 * _STREAM_BYTES / best_seconds(lambda: np.multiply(array, 1.0, out=array))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with threadpool_limits(1):
        row = [gigaflops(np.float64), gigaflops(np.float32), gigabytes_per_second()]
    headings = ["GFLOP/s, double", "GFLOP/s, single", "GB/s"]
    print_table("The limits of one core", headings, [[f"{each:.0f}" for each in row]])


if __name__ == "__main__":
    main()
