"""What a step without output asks of the card."""

from dataclasses import astuple

from motes.backend.emulated_array import Traffic, traffic
from motes.comm.communicator import world

from support import electrons, on_ranks, plasma, simulate

STEPS = 10
SPECIES = {
    "electrons": electrons(temperature="0.001 * mc2", per_cell=8),
    "protons": electrons(temperature="0.001 * mc2", per_cell=8, particle="proton"),
}


def per_step(deck):
    """After the buffers have found their size."""
    simulation = simulate(deck, "emulated", steps=5)
    before = astuple(traffic)
    simulation.step(STEPS)
    return Traffic(*((now - then) / STEPS for now, then in zip(astuple(traffic), before, strict=True)))


def test_one_rank_waits_once_and_reads_a_few_integers():
    step = per_step(plasma([48, 32], species=SPECIES))
    assert step.waits == 1
    assert step.bytes_up == 0
    assert step.bytes_down <= 64
    assert step.launches <= 28


def test_external_fields_that_vary_are_evaluated_on_the_card():
    fields = {"external": {"E": ["E0 * where(wp * t > 0.1, erf(x / skin), 0) / 1000", 0, 0]}}
    step = per_step(plasma([48, 32], species=SPECIES, fields=fields))
    assert (step.waits, step.bytes_up) == (1, 0)
    assert step.bytes_down <= 64


def count_on_each_rank():
    step = per_step(
        plasma([96, 64], species=SPECIES, parallel={"transport": "staged", "balance": {"every": 0}})
    )
    # Two faces with three layers of guards, three components of J and of E, and fewer bytes of particles.
    halos = 2 * (64 + 6) * 3 * 3 * 2 * 8
    assert world().size == 2
    assert step.waits == 3, "one each for the current, the particles and the electric field"
    assert 0.9 * halos < step.bytes_up < 1.5 * halos
    assert 0.9 * halos < step.bytes_down < 1.5 * halos
    assert step.launches <= 34


def test_several_ranks_wait_once_per_exchange_and_copy_only_messages():
    on_ranks(2, count_on_each_rank)


def overlap_on_each_rank():
    """Between the start of the current's copy and the wait for it, the interior is pushed."""
    simulation = simulate(plasma([128, 64], species=SPECIES), "emulated", steps=2)
    state, seen = simulation._model.plasma, []
    runtime, (border, interior) = state.domain.device.runtime, state.advance_particles

    def watched(label, work):
        def call(*arguments):
            work(*arguments)
            seen.append((label, state.domain.sum_of_squares(state.fields.current, [(0, 0)] * 3)))

        return call

    state.advance_particles = type(state.advance_particles)(
        watched("border", border), watched("interior", interior)
    )
    runtime.wait = watched("wait", runtime.wait)
    simulation.step()
    assert [label for label, _ in seen[:3]] == ["border", "interior", "wait"]
    assert seen[1][1] > 1.2 * seen[0][1]


def test_the_exchange_of_current_overlaps_the_interior():
    on_ranks(2, overlap_on_each_rank)


def test_an_electrostatic_step_between_walls_keeps_its_meshes_on_the_card():
    inject = {"wall": "x_lower", "current_density": "1e-3 * q_e * n0 * c", "per_step": 2}
    deck = plasma([200], model="electrostatic", species={"e": SPECIES["electrons"] | {"inject": inject}})
    plate, waits = {"kind": "conductor", "potential": "(1 V) * sin(wp * t)"}, []
    for wall in ("insulating", "open"):
        deck["grid"]["boundaries"] = [[plate, wall]]
        step = per_step(deck)
        assert step.bytes_up == 0
        assert step.bytes_down <= 400, "the walls' tally and a few numbers"
        waits.append(step.waits)
    assert waits == [1, 3]
