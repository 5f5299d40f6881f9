import base64
import html
import re
import shutil
import sys
import tracemalloc

import h5py
import matplotlib
import numpy as np
import pytest

from motes.deck.errors import InputError
from motes.postprocess.report import plot_run

# A warning from NumPy or matplotlib would reach the user's terminal.
pytestmark = pytest.mark.filterwarnings("error")


def plotted(made):
    """The names of the pictures, and the page."""
    *pictures, report = plot_run(made.path)
    assert report == made.report
    return [path.stem for path in pictures], report.read_text()


def test_the_page_holds_everything_and_keeps_users_text_as_text(make_run):
    made = make_run((8, 8), name="<b>run")
    made.deck.write_text(made.deck.read_text() + "# </pre><script>µ</script>\n")
    made.add_history(4)
    made.add_snapshot(0, {"rho": 1}, {r"<i>$\x$": {"x": [0, 1e-6], "px": [1e-24, 2e-24]}})
    made.write_summary({"status": "finished", "seconds": {"loop": 10.0}, "stages": {"<u>push": 2.5}})
    made.log.write_text("step 1\nWarning: <b>hot\nWarning: <b>hot\n")
    settings = dict(matplotlib.rcParams.copy().find_all("^(?!backend$)"))
    names, page = plotted(made)

    assert names == [
        *("energy", "conservation", "rho"),
        *("phase_space__i___x_", "energy_spectrum__i___x_", "energy_spectra"),
    ]
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    embedded = [base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in sources]
    assert embedded == [(made.plots / f"{name}.png").read_bytes() for name in names]
    assert not re.search("<(b|i|u|script)>", page)
    for text in ("&lt;b&gt;run", "&lt;script&gt;µ", "finished", "&lt;u&gt;push", "2.500", "25.0%"):
        assert text in page
    assert page.count("Warning: &lt;b&gt;hot") == 1
    assert dict(matplotlib.rcParams.copy().find_all("^(?!backend$)")) == settings


def rows(page):
    found = (re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row) for row in re.findall("<tr>(.*)</tr>", page))
    return {html.unescape(name): cells for name, *cells in found}


def test_conservation_and_imbalance_are_given_as_numbers(make_run):
    made = make_run((4,))
    made.add_history(3, total_energy=[4, 3.9, 4.02], gauss_error=[0, 3e-15, 1e-15])
    times = {"stages": {"push": 2.0, "idle": 0.0}, "stage_ranges": {"push": [1.0, 3.0], "idle": [0.0, 0.0]}}
    made.write_summary({"ranks": 2, "results": {"imbalance": 1.25, "rebalances": 3}, **times})
    _, page = plotted(made)
    assert rows(page)["Error of the energy, relative"] == ["0.005", "0.025"]
    assert rows(page)["Residual of Gauss's law"] == ["1e-15", "3e-15"]
    assert rows(page)["push"] == ["2.000", "100.0%", "1.000", "3.000", "1.50"]
    assert rows(page)["Stage"][-1] == "Imbalance"
    assert "1.250 times the mean work. Rebalances: 3." in page


@pytest.mark.validation
def test_plotting_a_large_run_needs_a_fraction_of_its_size(make_run):
    made = make_run((4096, 2048))
    line, count = np.sin(np.arange(2048) / 50), 12 << 20
    for step in range(3):
        made.add_snapshot(step, {"rho": line}, {"e": {"x": np.linspace(0, 1e-3, count)}} if step == 2 else {})
    size = sum(path.stat().st_size for path in made.snapshot_files().values())
    tracemalloc.start()
    try:
        names, _ = plotted(made)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    print(f"{peak / 1e6:.0f} MB for a run of {size / 1e6:.0f} MB")
    assert {"rho", "phase_space_e"} <= set(names)
    assert peak < size / 4


def test_a_run_that_has_only_begun(make_run):
    made = make_run((4,))
    made.add_history(0)
    names, page = plotted(made)
    assert names == []
    assert "no summary yet" in page
    assert "nothing to plot" in page


def test_one_row_of_zeros_and_one_cell_of_zeros(make_run):
    made = make_run((1,))
    zeros = [f"{form}_energy" for form in ("electric", "magnetic", "kinetic", "total")] + ["gauss_error"]
    made.add_history(1, **dict.fromkeys(zeros, 0))
    made.add_snapshot(0, {"Ex": 0}, {"Ion": {"x": []}, "ion": {"x": [0]}})
    made.write_summary({"status": "running"})
    names, page = plotted(made)
    assert names == [
        *("energy", "conservation", "Ex", "Ey", "Ez", "spectrum_E"),
        *("phase_space_Ion", "energy_spectrum_Ion", "phase_space_ion_2", "energy_spectrum_ion_2"),
        "energy_spectra",
    ]
    assert "running" in page


def test_a_run_that_blew_up(make_run):
    made = make_run((4, 4))
    energy = [1e-3, 1e100, sys.float_info.max, np.inf, np.nan]
    made.add_history(5, magnetic_energy=energy, total_energy=energy, gauss_error=np.nan)
    made.add_snapshot(0, {"Bx": np.eye(4)})
    made.add_snapshot(4, {"Bx": np.nan, "By": np.diag([np.inf, -np.inf, 1e300, 1])})
    made.write_summary({"status": "failed", "error": "Bx is NaN on rank 1"})
    names, page = plotted(made)
    assert names == ["energy", "conservation", "Bx", "By", "Bz", "spectrum_B"]
    for text in ("failed", "Bx is NaN on rank 1", "not finite, first at step 0", "Green marks"):
        assert text in page


def test_damaged_snapshots_are_named_and_the_rest_is_drawn(make_run, caplog):
    made = make_run((4,))
    paths = [made.add_snapshot(step, {"rho": step}) for step in range(12)]
    paths[1].write_bytes(paths[1].read_bytes()[:500])  # one that no picture would have shown
    with h5py.File(made.add_snapshot(12, species={"e": {"x": [0]}}), "r+") as file:
        del file["data/12/particles/e/momentum"]
    names, page = plotted(made)
    assert names == ["rho", "animation"]
    for name in ("step_1.h5", "step_12.h5"):
        assert page.count(f"{name} cannot be read") == caplog.text.count(f"{name} cannot be read") == 1


def test_stale_pictures_go_and_users_files_stay(make_run):
    made = make_run((4,))
    snapshot = made.add_snapshot(0, {"rho": 1})
    plot_run(made.path)
    shutil.copy(made.plots / "rho.png", made.plots / "for_the_talk.png")
    (made.plots / "Ex.png").write_text("mine")
    snapshot.unlink()
    plot_run(made.path)
    assert sorted(path.name for path in made.plots.iterdir()) == ["Ex.png", "for_the_talk.png"]


def test_a_folder_that_cannot_be_written_is_named(make_run):
    made = make_run((4,))
    made.plots.touch()
    with pytest.raises(InputError, match=r"plots cannot be written in .*run"):
        plot_run(made.path)
