import base64

import numpy as np
import pytest
from PIL import Image
from scipy import constants as si

import motes
from motes.postprocess.diagnostics import FieldSlice
from motes.postprocess.frequencies import frequency_power, frequency_wavenumber_power
from motes.postprocess.histogram_pictures import HistogramPictures
from motes.postprocess.reduction import coarsened
from motes.postprocess.report import plot_run

from support import SKIN, WP, electrons, plasma

pytestmark = pytest.mark.filterwarnings("error")

SCHEDULES = {
    "even": np.arange(200),
    "with a last step out of turn": np.r_[np.arange(200), 199.3],
    "jittered, as by an interval": np.ceil(np.arange(200) * 3.4) / 3.4,
    "finer after a resume": np.r_[np.arange(100), 100 + np.arange(200) / 2],
}


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("window_speed", [0, 0.37])
def test_a_wave_is_found_at_its_frequency_and_wavenumber_in_the_lab(schedule, window_speed):
    times, x = SCHEDULES[schedule].astype(float), np.arange(64) * 0.5
    omega, k, shifts = 0.9, -2 * np.pi * 5 / 32, window_speed * times[:, None]
    values = 7 + 3 * np.cos(k * (x + shifts) - omega * times[:, None])
    line = FieldSlice("Ex", values, ("x",), (x,), shifts, {}, np.arange(len(times)), times, "V/m")
    frequencies, wavenumbers, power = frequency_wavenumber_power(line, periodic=True)
    row, column = np.unravel_index(power.argmax(), power.shape)
    assert wavenumbers[column] == pytest.approx(k)
    assert frequencies[row] == pytest.approx(omega, abs=frequencies[1] / 2)
    assert power[row - 3 : row + 4, column].sum() == pytest.approx(3**2 / 2, rel=0.01)
    assert power[0].max() < 1e-3 * power.max()


def test_a_long_signal_is_taken_in_stretches():
    times = np.ceil(np.arange(3000) * 3.4)
    frequencies, power = frequency_power(times, np.sin(0.3 * times).__getitem__)
    assert frequencies[power.argmax()] == pytest.approx(0.3, abs=frequencies[1] / 2)
    # Uneven records also give weak sidebands, here at multiples of 2 pi / 17.
    assert power[np.abs(frequencies - 0.3) < 0.05].sum() == pytest.approx(0.5, rel=0.01)


def test_a_large_map_is_averaged_not_sampled():
    values = np.indices((1024, 3))[0] % 2 + np.arange(3.0)
    blocks, rows, columns = coarsened(values, np.arange(1024.0), np.array([0.0, 1.0, 3.0]))
    assert (blocks == [0.5, 1.5, 2.5]).all()
    assert (rows[:2].tolist(), columns.tolist()) == ([-0.5, 1.5], [-0.5, 0.5, 2, 4])


def test_the_noise_of_a_plasma_lies_on_the_branch_of_light(tmp_path):
    """omega² = wp² + c² k²."""
    species = {"e": electrons(temperature="1 keV", per_cell=16)}
    output = {"history": {"every": 1000}, "slices": {"line": {"fields": "Ez", "every": 4}}}
    deck = plasma([128], 0.1, species=species, time={"end": "150 / wp"}, output=output)
    line = motes.run(deck, tmp_path, device="cpu").slice("line", "Ez")
    frequencies, wavenumbers, power = frequency_wavenumber_power(line, periodic=True)
    long = np.abs(wavenumbers) * SKIN < 3
    expected = np.hypot(WP, si.c * wavenumbers[long])
    np.testing.assert_allclose(frequencies[power[:, long].argmax(axis=0)], expected, atol=frequencies[1])


def test_small_signed_sums_are_scaled_to_be_read(tmp_path):
    """Of 16 cells, half have the charge and half its opposite."""
    flux = {"species": "e", "axes": {"x": {"bins": 2}}, "amount": "q_e * sign(x - 1.6 * skin)"}
    deck = plasma([16], species={"e": electrons(density=1e6)}, output={"histograms": {"flux": flux}})
    stored = motes.run(deck, tmp_path, device="cpu")._diagnostic("histograms", "flux")
    [axes] = HistogramPictures(stored).still().figure.axes
    assert axes.get_ylabel().endswith("(10⁻¹⁸ C per m²)")
    expected = 1.6 * SKIN * 1e6 * si.e / 1e-18
    np.testing.assert_allclose(axes.patches[-1].get_data().values, [-expected, expected])


def test_every_diagnostic_is_drawn_and_a_damaged_one_is_named(tmp_path):
    x, ux = {"x": {"bins": 8}}, {"ux": {"range": [-1, 1], "bins": 8}}
    output = {
        "probes": {"p": {"at": [0, 0], "fields": "Ex"}, "damaged": {"at": [0, 0], "fields": "Ex"}},
        "slices": {"line": {"at": {"x": 0}, "fields": "Ey"}, "plane": {"fields": "rho", "every": 8}},
        "histograms": {
            "phase": {"species": "e", "axes": x | ux, "every": 2},
            "flux": {"species": "e", "axes": x, "amount": "vx"},
        },
        "tracks": {"some": {"species": "e", "count": 3}, "none": {"species": "e", "ids": [10**9]}},
    }
    deck = plasma(
        [20, 18], species={"e": electrons(temperature="0.1 * mc2")}, time={"steps": 16}, output=output
    )
    motes.run(deck, tmp_path, device="cpu")
    (tmp_path / "diagnostics/probe_damaged.npy").write_text("")
    (tmp_path / "history.csv").unlink()  # its pictures have their own tests
    *pictures, report = plot_run(tmp_path)
    assert [path.name for path in pictures] == [
        *("histogram_flux.png", "histogram_phase.png", "animation_histogram_phase.gif", "probe_p.png"),
        *("slice_line_Ey.png", "dispersion_line_Ey.png", "animation_slice_line.gif"),
        *("slice_plane_rho.png", "tracks_some.png"),
    ]
    page = report.read_text()
    assert "probe_damaged.npy cannot be read" in page
    assert f"data:image/gif;base64,{base64.b64encode(pictures[2].read_bytes()).decode()}" in page
    with Image.open(pictures[6]) as movie:
        assert movie.n_frames == 17
        lower_half = (0, movie.height // 2, movie.width, movie.height)  # without the clock
        first = movie.convert("RGB").crop(lower_half).tobytes()
        movie.seek(16)
        assert movie.convert("RGB").crop(lower_half).tobytes() != first

    motes.run(deck | {"output": {}}, tmp_path, overwrite=True, device="cpu")
    assert not (tmp_path / "plots").exists()
