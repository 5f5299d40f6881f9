import inspect
import re
from functools import cache

import pytest

from motes.backend.cuda_probe import cuda_obstacle

_OBSTACLE = cuda_obstacle()
CUDA = pytest.param(
    "cuda", marks=[pytest.mark.card, pytest.mark.skipif(bool(_OBSTACLE), reason=f"needs a GPU: {_OBSTACLE}")]
)

_STARTS_RANKS = re.compile(r"\bon_ranks\(|\branks=|\bMPIRUN\b")

# Cases that cost much compiling or many ranks, and of which a cheaper one stays in `make test`.
_LEFT_TO_VALIDATE = re.compile(
    r"""test_gauss.py::test_200_steps_on_(one_rank|three_ranks)\[emulated
    | test_gauss.py::test_(backgrounds_and_filters|axes_shorter|single_precision).*\[emulated
    | test_tuned_kernels_agree_with_plain_ones\[emulated-([23]-[13]-|.*single)
    | test_single_precision_(agrees|is_as_accurate_a_million).*\[emulated-[23]
    | test_a_step_is_that_of_an_independent_implementation\[emulated-\(\d+,\ .*-[13]\]
    | test_narrower_vectors\[(generic|haswell-single)
    | test_(eight_ranks_share|narrow_domains_on_five_ranks)
    | test_(a_resumed_run_is_identical_on_the_same|a_beam_in_open_space_starts|lost_markers_come).*\[emulated
    | test_(particles_cross_edges|ranks_load_the_same).*\[emulated-8
    | test_ranks_load_the_same.*\[(cpu-8|emulated-3)
    | test_so_does_the_push_for_other.*dimensions=2
    | test_a_run_that_rebalances_resumes_exactly\[cells1""",
    re.VERBOSE,
)


@cache
def _starts_ranks(function):
    """By its own text, or by that of the functions of its file that it names."""
    if _STARTS_RANKS.search(inspect.getsource(function)):
        return True
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    helpers = [
        each for each in named if inspect.isfunction(each) and each.__globals__ is function.__globals__
    ]
    return any(_STARTS_RANKS.search(inspect.getsource(helper)) for helper in helpers)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that start several ranks, so that a new one cannot be forgotten."""
    for item in items:
        fixtures = (each.func for some in item._fixtureinfo.name2fixturedefs.values() for each in some)
        own = [each for each in (item.function, *fixtures) if inspect.isfunction(each)]
        if any(_starts_ranks(inspect.unwrap(each)) for each in own):
            item.add_marker("ranks")
        if _LEFT_TO_VALIDATE.search(item.nodeid):
            item.add_marker("validation")


@pytest.fixture(params=["cpu", "emulated", CUDA], scope="session")
def device(request):
    """The name of each device that the physics must be right on."""
    return request.param


@pytest.fixture(params=["emulated", CUDA], scope="session")
def gpu_device(request):
    return request.param
