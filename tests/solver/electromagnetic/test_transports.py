"""The physics does not depend on how messages travel."""

import gc
import random

import pytest
import yaml

from motes.backend.emulated_array import traffic
from motes.comm import messages
from motes.comm.awareness import OVERRIDE, is_gpu_aware
from motes.comm.communicator import world
from motes.comm.transports import Transport, Transports

from support import assert_agree, motes_command, on_ranks, repeatability, simulate, state, stormy

DECK = stormy([19, 7], filter_passes=1)


def by(transport, **balance):
    return {**DECK, "parallel": {"transport": str(transport), "balance": balance}}


def compare_transports(device):
    """Boxes are cut anew on the way, so those plans and the handover of particles take part."""

    def outcome(transport):
        simulation = simulate(by(transport, every=3, threshold=1), device, steps=8)
        return state(simulation, DECK), simulation._model.facts()[1][1]

    expected, _ = outcome("auto")
    can_take_cards = device != "cuda" or is_gpu_aware()
    for transport in Transport if can_take_cards else ("one_shot", "staged"):
        found, line = outcome(transport)
        assert_agree(found, expected, repeatability(device), transport)
        name = "packed" if device == "cpu" and transport != "mpi" else transport
        assert f"halos {2 * world().size * (world().size - 1)} {name}," in line

    random.seed(world().rank)
    messages.PIECE = 256
    Transports.choose = lambda self, *_, **__: random.choice(self.possible)
    Transports.may_choose = lambda *_: True
    assert_agree(outcome("auto")[0], expected, repeatability(device), "mixed")


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_transport_and_any_mixture_give_the_same_physics(ranks, device):
    on_ranks(ranks, compare_transports, device)


def check_particles_wait_once():
    for transport in Transport:
        simulation = simulate(by(transport, every=0), "emulated", steps=6)
        migration = simulation._model.plasma.migration
        before = vars(traffic).copy()
        simulation.step()
        assert migration._arrivals.count > 0
        assert traffic.waits - before["waits"] <= 4, "the current, its filter, the particles and the field"
        if transport in ("device", "mpi"):
            assert traffic.bytes_up == before["bytes_up"]
        if transport != "staged":
            assert traffic.bytes_down - before["bytes_down"] <= 128

    # Without the wait, the records are sent while the kernel that posts them may still be running.
    simulation = simulate(by("device", every=0), "emulated", steps=6)
    plasma = simulation._model.plasma
    plasma.advance_particles.border()
    plasma.migration.prepare()
    plasma.domain.device.wait = lambda mark: None
    with pytest.raises(RuntimeError, match="sent by MPI before"):
        plasma.migration.mail.trade([64], plasma.migration.inbox.bytes)


def test_particles_take_the_transport_and_are_waited_for():
    on_ranks(2, check_particles_wait_once)


def check_old_plans_go():
    from motes.comm.channel import MpiChannel

    def living():
        return sum(isinstance(each, MpiChannel) for each in gc.get_objects())

    simulation = simulate(by("auto", every=0), "cpu")
    gc.disable()
    before, model = living(), simulation._model
    for _ in range(3):
        model.plasma = type(model.plasma)(model._deck, model.plasma.domain, model._units)
    assert 0 < living() <= before  # the first also had some that only a start needs


def test_the_requests_of_a_replaced_plasma_are_freed_at_once():
    on_ranks(2, check_old_plans_go)


def test_a_transport_that_cannot_work_is_refused_before_anything_is_written(tmp_path):
    deck = tmp_path / "deck.yaml"
    deck.write_text(yaml.safe_dump(by("device")))
    arguments = "run", deck, "-o", tmp_path / "run", "--device", "emulated"
    done = motes_command(*arguments, ranks=2, status=2, env={OVERRIDE: "0"})
    assert done.stderr.count("parallel.transport") == 1
    assert "Use auto, one_shot or staged" in done.stderr
    assert not (tmp_path / "run").exists()
