import base64
import re
import shutil
import sys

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
    assert dict(matplotlib.rcParams.copy().find_all("^(?!backend$)")) == settings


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
