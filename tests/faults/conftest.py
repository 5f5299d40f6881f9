import pytest

from fault_runs import DECKS, go_on, outcome


@pytest.fixture(params=DECKS, scope="session")
def deck(request):
    return DECKS[request.param]


@pytest.fixture(scope="session")
def whole_run(deck, tmp_path_factory):
    """The directory of a run that nothing has disturbed."""
    folder = tmp_path_factory.mktemp("whole")
    go_on(deck, folder)
    return folder


@pytest.fixture(scope="session")
def expected(whole_run):
    return outcome(whole_run)
