"""Cholesky factors by nested dissection, in dense blocks that a device applies by products alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from motes.comm.runs import starts_of
from motes.mesh.tokamak.space import Array, Matrix, Space

_LEAF = 64  # unknowns that are not cut any further, at the least


class System(NamedTuple):
    """Unknowns with one label are eliminated together, and in the order of the labels."""

    matrix: Matrix
    places: Array  # of its unknowns, in a vector that it shares with others
    labels: Array


class Front(NamedTuple):
    """Some unknowns that are eliminated together, and the border of later ones that they touch.

    With L the factor of their own block, `factor` is 1 / L above -A_border,own / A_own,own.
    """

    places: Array  # of its own unknowns, and then of its border
    factor: Array
    level: int  # fronts of one level do not depend on each other


def _bisected(points: Array, depth: int) -> Array:
    """Halve the points across their longer extent, `depth` times. The bits of a leaf tell which halves."""
    leaves = np.zeros(len(points), np.int64)
    for _ in range(depth):
        grouped, counts = np.argsort(leaves, kind="stable"), np.bincount(leaves)
        starts = starts_of(counts)[:-1]
        extents = np.maximum.reduceat(points[grouped], starts) - np.minimum.reduceat(points[grouped], starts)
        order = np.lexsort((points[np.arange(len(points)), extents.argmax(axis=1)[leaves]], leaves))
        later = np.arange(len(points)) - starts[leaves[order]] >= counts[leaves[order]] // 2
        leaves[order] = 2 * leaves[order] + later
    return leaves


def _separators(first_leaf: Array, last_leaf: Array) -> Array:
    """Label unknowns that each touch a range of leaves by the cut they lie on. A cut follows both halves."""
    height = np.frexp(first_leaf ^ last_leaf)[1].astype(np.int64)
    labels: Array = 64 * (last_leaf | ((1 << height) - 1)) + height
    return labels


def mesh_separators(space: Space, per_node: int) -> Array:
    """The label of each node. Cuts run along edges, so they are one node thick at any order."""
    depth = int(np.log2(max(1, min(len(space.cells), per_node * len(space.nodes) / _LEAF))))
    leaves = _bisected(space.triangles.centres, depth)
    first, last = np.full(len(space.nodes), leaves.max()), np.zeros(len(space.nodes), int)
    np.minimum.at(first, space.cells, leaves[:, None])
    np.maximum.at(last, space.cells, leaves[:, None])
    return _separators(first, last)


def dissected(chain: System) -> System:
    """From labels along a chain, in which only nearby links are coupled, to those of its cuts."""
    rows, columns = chain.matrix.nonzero()
    reach = max(1, np.max(chain.labels[rows] - chain.labels[columns]))
    first, last = chain.labels // (2 * reach), (chain.labels + reach) // (2 * reach)
    return chain._replace(labels=_separators(first, last))


def eliminate(system: System) -> Iterator[Front]:
    matrix, places, labels = system
    order = np.argsort(labels, kind="stable")
    upper = sparse.triu(matrix[order][:, order], format="csr")
    rows = np.repeat(np.arange(len(order)), np.diff(upper.indptr))
    cuts = np.append(np.unique(labels[order], return_index=True)[1], len(order))
    front_of = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
    cholesky, invert = get_lapack_funcs(("potrf", "trtri"), dtype=matrix.dtype)
    handed_up: dict[int, list[tuple[Array, Array, int]]] = defaultdict(list)
    for front, (begin, end) in enumerate(pairwise(cuts.tolist())):
        entries, own = slice(upper.indptr[begin], upper.indptr[end]), end - begin
        children, columns = handed_up.pop(front, []), upper.indices[entries]
        unknowns = np.unique(np.concatenate([columns, *(border for border, *_ in children)]))
        # Of its own block, only the lower triangle is filled and read.
        dense = np.zeros((len(unknowns), len(unknowns)), matrix.dtype)
        dense[np.searchsorted(unknowns, columns), rows[entries] - begin] = upper.data[entries].conj()
        for border, update, _ in children:
            within = np.searchsorted(unknowns, border)
            dense.ravel()[(within[:, None] * len(dense) + within).ravel()] += update.ravel()
        lower, failed = cholesky(dense[:own, :own], lower=True)
        if failed:
            raise np.linalg.LinAlgError("the matrix is not positive definite")
        inverse = invert(lower, lower=True)[0]
        below = dense[own:, :own] @ inverse.conj().T
        level = max((level + 1 for *_, level in children), default=0)
        if below.size:
            update = dense[own:, own:] - below @ below.conj().T
            handed_up[front_of[unknowns[own]]].append((unknowns[own:], update, level))
        yield Front(places[order[unknowns]], np.vstack([inverse, -below @ inverse]), level)
