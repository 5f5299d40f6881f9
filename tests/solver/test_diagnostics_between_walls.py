from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import constants as si

import motes

from support import E0, SKIN, electrons, on_ranks, plasma


def assert_valid(path, capsys):
    """Gives the attributes of the meshes."""
    from openpmd_validator.check_h5 import check_file

    assert check_file(str(path), force_extension_pic=True)[0] == 0, capsys.readouterr().out
    with h5py.File(path) as file:
        [iteration] = file["data"].values()
        return {name: np.char.decode(value).tolist() for name, value in iteration["meshes"].attrs.items()}


def test_a_slab_of_charge_between_electrodes(tmp_path, device, capsys):
    """phi = V x / d + rho x (d - x) / 2 eps0, up to the very walls."""
    anode = {"kind": "conductor", "potential": "5 V", "particles": {"e": "reflect"}}
    slab = electrons(density="1e12 m^-3", per_cell=8, loading="regular")
    places = {"wall": 0.01, "near": 0.00999, "leaving": "(5 mm) * (1 + 0.75 * t / (1 ps))"}
    output = {
        "snapshots": {},
        "probes": {name: {"at": [at], "fields": ["phi", "Ex"]} for name, at in places.items()},
        "slices": {"all": {"fields": ["phi", "Ex"], "stride": 4}},
    }
    deck = {
        "model": "electrostatic",
        "grid": {"cells": [64], "size": ["1 cm"], "boundaries": [["conductor", anode]]},
        "time": {"steps": 2, "dt": "1 ps"},
        "species": {"e": slab, "none": slab | {"per_cell": 0}},
        "output": output,
    }
    run, curvature = motes.run(deck, tmp_path, device=device), -1e12 * si.e / si.epsilon_0
    phi = run.slice("all", "phi")
    [x] = phi.coordinates
    np.testing.assert_allclose(x, np.linspace(0, 0.01, 17))
    np.testing.assert_allclose(phi.values[0], 500 * x + curvature * x * (0.01 - x) / 2, atol=1e-4)
    assert run.slice("all", "Ex").values.shape == (3, 16)
    assert run.probe("wall")["phi"] == pytest.approx([5] * 3)
    # A twentieth of the slope across half a cell, which a constant in place of a line would miss by.
    margin = abs(curvature) * 0.01 / 128 / 20
    # The node beside a conductor lacks 1/24 of its charge: the tails of the shapes that images replace.
    # That lowers the last E, from which the probe's line runs on for 0.436 cells.
    depth = 0.00499 - 1.436 * 0.01 / 64 / 24
    assert run.probe("near")["Ex"][0] == pytest.approx(-500 + curvature * depth, abs=margin)
    assert np.isnan(run.probe("leaving")["phi"]).tolist() == [False, False, True]

    meshes = assert_valid(tmp_path / "snapshots/step_2.h5", capsys)
    assert (meshes["fieldSolver"], meshes["fieldBoundary"]) == ("other", ["reflecting"] * 2)
    assert meshes["particleBoundary"] == ["absorbing", "other"]
    assert meshes["particleBoundaryParameters"] == ["absorb", "e=reflect;none=absorb"]


def run_in_window(folder):
    pulse = "exp(-(x / skin - 6)**2)"
    output = {
        "snapshots": {"every": 30},
        "probes": {"ahead": {"at": ["14 * skin"], "fields": "Ey"}},
        "slices": {"all": {"fields": ["Ey", "rho"], "every": 30}},
        "histograms": {"x": {"species": "e", "axes": {"x": {"bins": 4}}, "every": 30}},
        "tracks": {"some": {"species": "e", "count": 5, "every": 30}},
    }
    deck = plasma(
        [240],
        0.05,
        species={"e": electrons(density="1e-6 * n0 * (1 + x / skin)", loading="regular")},
        fields={"initial": {"E": [0, f"1e-3 * E0 * {pulse}", 0], "B": [0, 0, f"1e-3 * B0 * {pulse}"]}},
        time={"steps": 330},
        output=output,
    )
    deck["grid"] |= {"boundaries": "absorbing", "window": {}}
    motes.run(deck, Path(folder), device="cpu")


@pytest.mark.parametrize("count", [1, pytest.param(3, marks=pytest.mark.validation)])
def test_in_a_moving_window_all_is_in_the_lab_frame(tmp_path, count, capsys):
    on_ranks(count, run_in_window, str(tmp_path)) if count > 1 else run_in_window(tmp_path)
    run = motes.open_run(tmp_path)
    probe = run.probe("ahead")
    way, seen = si.c * probe["time"] / SKIN, np.isfinite(probe["Ey"])
    assert seen[(way > 2.1) & (way < 13.9)].all() and not seen[(way < 1.9) | (way > 14.1)].any()
    np.testing.assert_allclose(probe["Ey"][seen] / (1e-3 * E0), np.exp(-((8 - way[seen]) ** 2)), atol=2e-3)

    histogram, tracks = run.histogram("x"), run.tracks("some")
    for row, step in enumerate(run.steps):
        for name in ("Ey", "rho"):
            line, field = run.slice("all", name), run.field(name, step)
            np.testing.assert_array_equal(line.values[row, :-1], field.values)
            places = line.coordinates[0][:-1] + line.shifts[row]
            np.testing.assert_allclose(places, field.coordinates[0], atol=1e-9 * SKIN)
        edges = (histogram.edges[0] + histogram.shifts[row]) / SKIN
        assert edges[0] == pytest.approx(way[step], abs=0.051)
        np.testing.assert_allclose(
            histogram.values[row], 1e18 * SKIN * np.diff(edges + edges**2 / 2), rtol=1e-9
        )
        followed = tracks["x"][tracks["step"] == step] / SKIN
        assert len(followed) == 5 and (edges[0] <= followed).all()
    assert assert_valid(tmp_path / "snapshots/step_330.h5", capsys)["fieldBoundary"] == ["open"] * 2
