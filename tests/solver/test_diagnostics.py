"""Diagnostics are held to what NumPy and SciPy make of the full snapshots of the same run."""

import json
import shutil

import numpy as np
import pytest
from scipy import constants as si
from scipy.interpolate import RegularGridInterpolator

import motes
from motes.solver.diagnostics import fields
from motes.storage.series import Series

from support import E0, MC, SKIN, WP, box, electrons, motes_command, plasma, stormy

ALL = ["Ex", "Ey", "Bx", "Bz", "Jy", "rho"]
FAST = "energy > (300 keV) and vy < 0"


def watched(steps=6, cells=(20, 18), **more):
    deck = stormy(cells)
    lower, size = box(deck)
    phase = {"x": {"bins": 7}, "u": {"value": "ux - 2 * uz", "range": [-1, 2], "bins": 5}}
    spectrum = {"energy": {"range": ["10 keV", "1 MeV"], "scale": "log", "bins": 9}}
    output = {
        "snapshots": {"every": 3},
        "checkpoints": {"every": 4},
        "probes": {
            "middle": {"at": lower + 0.49 * size, "fields": ALL},
            "corner": {"at": lower + 1e-3 * size, "fields": ALL, "every": 3},
        },
        "slices": {
            "plane": {
                "at": {"z": lower[-1] + 0.37 * size[-1]} if len(cells) == 3 else {},
                "fields": ALL,
                "stride": 3,
            },
            "line": {"at": {"x": "0.9 * c * t"}, "fields": ALL, "every": 3},
        },
        "histograms": {
            "phase": {"species": "electrons", "axes": phase, "every": 3},
            "spectrum": {"species": "electrons", "axes": spectrum, "where": FAST, "amount": "gamma * px"},
        },
        "tracks": {
            "listed": {"species": "ions", "ids": [300, 2, 77, 2**63 + 1]},
            "few": {"species": "electrons", "count": 12, "where": FAST, "every": 3},
        },
    }
    return deck | {"time": {"steps": steps}, "output": output | more}


def interpolated(field, deck, *places):
    lower, size = box(deck)
    axes = [
        np.r_[x[-1] - length, x, x[0] + length] for x, length in zip(field.coordinates, size, strict=True)
    ]
    points = lower + (np.stack(np.meshgrid(*places, indexing="ij"), axis=-1) - lower) % size
    return RegularGridInterpolator(axes, np.pad(field.values, 1, "wrap"))(points).squeeze()


def kinematics(found):
    gamma = np.sqrt(1 + sum(found[f"p{axis}"] ** 2 for axis in "xyz") / MC**2)
    energy = (gamma - 1) * MC * si.c
    return gamma, energy, (energy > 3e5 * si.e) & (found["py"] < 0)


def assert_fields_match(run, deck):
    for step in run.steps:
        for name in ALL:
            field = run.field(name, step)
            close = {"rtol": 0, "atol": 1e-12 * np.abs(field.values).max()}
            for probe in map(run.probe, ("middle", "corner")):
                [row] = np.flatnonzero(probe["step"] == step)
                place = [probe[axis][row] for axis in "xyz" if axis in probe]
                np.testing.assert_allclose(probe[name][row], interpolated(field, deck, *place), **close)
            for cut in (run.slice("plane", name), run.slice("line", name)):
                [row] = np.flatnonzero(cut.steps == step)
                places = dict(zip(cut.axes, cut.coordinates, strict=True)) | {
                    a: at[row] for a, at in cut.at.items()
                }
                expected = interpolated(field, deck, *(places[axis] for axis in sorted(places)))
                np.testing.assert_allclose(cut.values[row], expected, **close)
                assert cut.times[row] == pytest.approx(field.time, abs=1e-30)
            np.testing.assert_allclose(
                run.slice("plane", name).coordinates[0], field.coordinates[0][::3], atol=1e-20
            )
    np.testing.assert_allclose(run.slice("line", "Ex").at["x"], 0.9 * si.c * np.array(run.times))
    assert run.probe("middle")["y"][0] == deck["output"]["probes"]["middle"]["at"][1]


def assert_particles_match(run, deck):
    phase, spectrum, (lower, size) = run.histogram("phase"), run.histogram("spectrum"), box(deck)
    np.testing.assert_allclose(phase.edges[0], lower[0] + size[0] * np.arange(8) / 7)
    np.testing.assert_allclose(spectrum.edges[0], np.geomspace(1e4, 1e6, 10) * si.e)
    for row, step in enumerate(run.steps):
        found = run.particles("electrons", step)
        gamma, energy, fast = kinematics(found)
        sample = found["x"], (found["px"] - 2 * found["pz"]) / MC
        expected = np.histogramdd(sample, phase.edges, weights=found["weight"])[0]
        np.testing.assert_allclose(phase.values[row], expected, rtol=1e-12)
        assert phase.outside[row] == pytest.approx(found["weight"].sum() - expected.sum())
        amounts = (found["weight"] * gamma * found["px"])[fast]
        expected = np.histogram(energy[fast], spectrum.edges[0], weights=amounts)[0]
        np.testing.assert_allclose(spectrum.values[step], expected, atol=1e-12 * np.abs(expected).max())

        for name, species in (("listed", "ions"), ("few", "electrons")):
            tracks, whole = run.tracks(name), run.particles(species, step)
            now = tracks["step"] == step
            rows = whole["id"].argsort()[np.searchsorted(np.sort(whole["id"]), tracks["id"][now])]
            for column, values in whole.items():
                np.testing.assert_array_equal(tracks[column][now], values[rows])
        assert len(rows) == 12 and fast[rows].all()
    listed = run.tracks("listed")
    assert listed["id"].tolist() == [2] * 7 + [77] * 7 + [300] * 7
    assert listed["step"].tolist() == [*range(7)] * 3


def test_diagnostics_agree_with_snapshots(tmp_path, device, monkeypatch):
    monkeypatch.setattr(fields, "BLOCK_BYTES", 100)
    monkeypatch.setattr("motes.particles.container.CHUNK", 64)
    run = motes.run(deck := watched(), tmp_path, device=device, threads=1)
    assert_fields_match(run, deck)
    assert_particles_match(run, deck)
    assert (
        np.load(tmp_path / "diagnostics/probe_middle.npy")["rho"].tolist()
        == run.probe("middle")["rho"].tolist()
    )


@pytest.mark.parametrize(
    ("cells", "count"), [((20, 18), 3), pytest.param((9, 10, 11), 4, marks=pytest.mark.validation)]
)
def test_ranks_record_what_one_does(tmp_path, cells, count):
    deck = watched(cells=cells)
    (tmp_path / "deck.yaml").write_text(json.dumps(deck, default=list))
    motes_command("run", tmp_path / "deck.yaml", "-o", tmp_path / "many", "--device=cpu", ranks=count)
    many, one = motes.open_run(tmp_path / "many"), motes.run(deck, tmp_path / "one", device="cpu")
    assert_fields_match(many, deck)
    assert_particles_match(many, deck)
    assert many.tracks("few")["id"].tolist() == one.tracks("few")["id"].tolist()


def files_of(path):
    return {file.name: file.read_bytes() for file in (path / "diagnostics").iterdir()}


def test_a_resumed_run_has_no_gap_or_duplicate_and_the_physics_is_untouched(tmp_path):
    whole = motes.run(watched(11), tmp_path / "whole", device="cpu")
    bare = motes.run(watched(11) | {"output": {}}, tmp_path / "bare", device="cpu")
    assert whole.history["total_energy"].tolist() == bare.history["total_energy"].tolist()
    assert whole.probe("corner")["step"].tolist() == [0, 3, 6, 9, 11]

    parts = tmp_path / "parts"
    motes.run(watched(5), parts, device="cpu")  # step 5 is recorded only because it is the last
    motes.resume(parts, overrides=["time.steps=10"], device="cpu")
    # As after a crash: records beyond the newest checkpoint, of which the last never reached the disk.
    (parts / "checkpoints/step_10.h5").unlink()
    for file in (parts / "diagnostics").glob("*.npy"):
        size = np.load(file).itemsize
        file.write_bytes(file.read_bytes()[:-size] + bytes(size) + b"part of a record")
    motes.resume(parts, overrides=["time.steps=11"], device="cpu")
    assert files_of(parts) == files_of(tmp_path / "whole")


def test_a_resume_may_add_drop_and_reschedule_but_not_redefine(tmp_path):
    motes.run(watched(4), tmp_path, device="cpu")
    before = files_of(tmp_path), (tmp_path / "summary.json").read_text()
    with pytest.raises(motes.InputError, match=r"output.slices.plane: differs from what .*slice_plane.npy"):
        motes.resume(tmp_path, overrides=["time.steps=8", "output.slices.plane.stride=2"], device="cpu")
    assert (files_of(tmp_path), (tmp_path / "summary.json").read_text()) == before

    (tmp_path / "diagnostics/track_few.npy").unlink()
    changes = ["probes.middle.every=2", "probes.corner=null", "slices.new={fields: Ez, every: 3}"]
    run = motes.resume(
        tmp_path, overrides=["time.steps=8", *(f"output.{each}" for each in changes)], device="cpu"
    )
    assert run.probe("middle")["step"].tolist() == [0, 1, 2, 3, 4, 6, 8]
    assert run.probe("corner")["step"].tolist() == [0, 3, 4]
    assert run.slice("new", "Ez").steps.tolist() == [6, 8]
    assert "track_few.npy is missing" in (tmp_path / "log.txt").read_text()

    shutil.copy(tmp_path / "diagnostics/slice_new.npy", tmp_path / "diagnostics/slice_mine.npy")
    motes.run(watched(0) | {"output": {}}, tmp_path, overwrite=True, device="cpu")
    assert list(files_of(tmp_path)) == ["slice_mine.npy"]


def test_a_reader_sees_only_whole_records(tmp_path):
    motes.run(watched(3), tmp_path, device="cpu")
    file = tmp_path / "diagnostics/slice_plane.npy"
    file.write_bytes(file.read_bytes()[:-1])
    assert Series(file).records()["step"].tolist() == [0, 1, 2]
    file.write_bytes(b"nonsense")
    with pytest.raises(motes.InputError, match=r"slice_plane.npy cannot be read"):
        motes.open_run(tmp_path).slice("plane", "Ex")
    with pytest.raises(motes.InputError, match="no 'midle' among its probes: corner, middle"):
        motes.open_run(tmp_path).probe("midle")


def test_subsampling_keeps_its_particles_and_their_sums(tmp_path):
    hot = electrons(temperature="0.2 * mc2", per_cell=100)
    select = {"thin": {"fraction": 0.1}, "tail": {"where": "x > skin", "fraction": "where(ux > 1, 5, 0.2)"}}
    deck = plasma([20, 18], species={"thin": hot, "tail": hot}, time={"steps": 2})
    whole = motes.run(deck | {"output": {"snapshots": {}}}, tmp_path / "whole", device="cpu")
    run = motes.run(deck | {"output": {"snapshots": {"select": select}}}, tmp_path / "run", device="cpu")
    first, last, all_thin = run.particles("thin", 0), run.particles("thin"), whole.particles("thin")
    assert set(first["id"]) == set(last["id"])
    assert last["weight"].sum() == pytest.approx(all_thin["weight"].sum(), rel=4 * np.sqrt(0.9 / 3600))
    np.testing.assert_allclose(last["weight"], 10 * all_thin["weight"][0])

    kept, every = run.particles("tail"), whole.particles("tail")
    fast, beyond = every["px"] > MC, every["x"] > SKIN
    assert set(every["id"][fast & beyond]) < set(kept["id"]) < set(every["id"][beyond])
    np.testing.assert_allclose(kept["weight"] / every["weight"][0], np.where(kept["px"] > MC, 1, 5))
    assert kept["weight"].sum() == pytest.approx(every["weight"][beyond].sum(), rel=4 * np.sqrt(0.8 / 5000))


def test_a_formula_that_is_not_a_number_is_reported_once(tmp_path):
    root = {"species": "e", "axes": {"root": {"value": "sqrt(x / skin - 1)", "range": [0, 9], "bins": 1}}}
    deck = plasma(
        [20, 18], species={"e": electrons()}, output={"histograms": {"root": root}, "snapshots": {}}
    )
    run = motes.run(deck, tmp_path, device="cpu")
    assert run.histogram("root").values[0, 0] == pytest.approx(0.75 * run.particles("e")["weight"].sum())
    assert (tmp_path / "log.txt").read_text().count("output.histograms.root is not a number") == 1


def test_a_probe_that_rides_a_light_wave_sees_it_stand_still(tmp_path):
    wave = "cos(2 * pi * x / (12.8 * skin))"
    fields = {"initial": {"E": [0, f"E0 * {wave}", 0], "B": [0, 0, f"B0 * {wave}"]}}
    probes = {name: {"at": [at], "fields": "Ey"} for name, at in (("fixed", 0), ("riding", "c * t"))}
    deck = plasma([64], fields=fields, time={"steps": 100}, output={"probes": probes})
    run = motes.run(deck, tmp_path, device="cpu")
    fixed = run.probe("fixed")
    np.testing.assert_allclose(fixed["Ey"] / E0, np.cos(2 * np.pi * WP * fixed["time"] / 12.8), atol=2e-3)
    np.testing.assert_allclose(run.probe("riding")["Ey"] / E0, 1, atol=3e-3)
