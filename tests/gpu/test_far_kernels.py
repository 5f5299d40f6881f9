"""The kernels of the far forces, in the checking mode."""

import numpy as np
import pytest

from motes.backend import checking
from motes.backend.checking import KernelFaultError
from motes.particles.far import cells

from far_support import ORIGIN, cluster, errors, far, field_of
from support import plain_add


@pytest.fixture(autouse=True)
def checking_mode(monkeypatch):
    monkeypatch.setenv("MOTES_CHECK_KERNELS", "1")
    checking._translator.cache_clear()
    yield
    checking._translator.cache_clear()


def forces(method, device, count):
    stars = cluster(count)
    stars[:20, :3] = 0.1  # equal keys, and more of them than a leaf holds
    field, *tables = field_of(stars, cluster(5, 1, massless=True), method, 0.9, device)
    field.evaluate(0.01, 0.02, ORIGIN)
    return np.vstack([far(table) for table in tables]), field.work


@pytest.mark.parametrize("method", ["direct", "tree"])
def test_they_are_free_of_races_and_do_what_the_cpu_does(method):
    (checked, work), (expected, expected_work) = (forces(method, name, 70) for name in ("emulated", "cpu"))
    assert np.max(errors(checked, expected)) < 3e-6
    assert work == expected_work


def test_removing_the_atomic_from_the_build_fails(monkeypatch):
    monkeypatch.setattr(cells, "atomic_add", plain_add)
    with pytest.raises(KernelFaultError, match="a race"):
        forces("tree", "emulated", 70)
