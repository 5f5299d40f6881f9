"""Ways to start motes as its users do, and small plasmas to start it with."""

import math
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy import constants as si

import motes
from motes.backend.marks import helper

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent
# For another library than the environment's own, set this along with MPI4PY_LIBMPI.
MPIRUN = Path(os.environ.get("MOTES_TEST_MPIRUN", BIN / "mpirun"))
# How a write past the limit on a file's size is reported. Open MPI does not pass on the cause.
TOO_LARGE = "too large" if MPIRUN.parent == BIN else "too large|may have printed why"

# The scales of the test plasmas. Their decks know them as n0, wp, skin, E0, B0 and mc2.
N0 = 1e24
WP = (N0 * si.e**2 / (si.epsilon_0 * si.m_e)) ** 0.5
SKIN = si.c / WP
E0 = si.m_e * si.c * WP / si.e
B0 = E0 / si.c
MC = si.m_e * si.c


def launch(*command, ranks=1, env=None, cwd=None):
    """Run a command, under mpirun if there are several ranks, and return the finished process."""
    launcher = [MPIRUN, "-n", ranks] if ranks > 1 else []
    return subprocess.run(
        [str(word) for word in (*launcher, *command)],
        capture_output=True,
        text=True,
        timeout=600,
        stdin=subprocess.DEVNULL,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        check=False,
    )


def motes_command(*arguments, status=0, **options):
    """Run the command line and require an exit status."""
    done = launch(BIN / "motes", *arguments, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def on_ranks(ranks, function, *arguments):
    """Call a module-level function of a test file on each of several ranks. Arguments must be literals."""
    call = f"runpy.run_path({function.__code__.co_filename!r})[{function.__name__!r}](*{arguments!r})"
    # `-m mpi4py` aborts all ranks when one raises.
    command = (sys.executable, "-P", "-m", "mpi4py", "-c", f"import runpy; {call}")
    done = launch(*command, ranks=ranks, env={"PYTHONPATH": str(ROOT / "tests")})
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def plasma(cells, spacing=0.2, lower=0.0, **sections):
    """A deck. `spacing` and `lower` are in skin depths, for all axes or for each."""
    spacing, lower = (SKIN * np.resize(each, len(cells)) for each in (spacing, lower))
    return {
        "model": "electromagnetic",
        "constants": {
            "n0": f"{N0} m^-3",
            "wp": "sqrt(n0 * q_e**2 / (eps0 * m_e))",
            "skin": "c / wp",
            "E0": "m_e * c * wp / q_e",
            "B0": "E0 / c",
            "mc2": "m_e * c**2",
        },
        "grid": {"cells": list(cells), "lower": lower.tolist(), "upper": (lower + spacing * cells).tolist()},
        "time": {"steps": 1},
        "background": "matching",
        **sections,
    }


def electrons(**keys):
    return {"particle": "electron", "density": "n0", "per_cell": 1, **keys}


def stormy(cells, **numerics):
    """A deck with a little of everything: hot, drifting, uneven, magnetised, and with unequal cells."""
    ions = {
        "charge": "2 * q_e",
        "mass": "7 * m_e",
        "density": "0.3 * n0",
        "temperature": "mc2",
        "per_cell": 1,
    }
    hot = electrons(
        density="n0 * (1 + 0.5 * sin(3 * x / skin))",
        temperature="0.5 * mc2",
        drift=["0.5 * c", "-0.4 * c", "0.3 * c * cos(x / skin)"],
        per_cell=2,
    )
    fields = {
        "initial": {"B": ["0.2 * B0", "0.5 * B0 * cos(x / skin)", "-0.3 * B0"]},
        "external": {"E": [0, "0.3 * E0 * cos(x / skin - 2 * wp * t)", "0.1 * E0"]},
    }
    return plasma(
        cells,
        (0.2, 0.27, 0.16),
        (-1.3, 0.4, 7.0),
        species={"electrons": hot, "ions": ions},
        background="uniform",
        fields=fields,
        numerics=numerics,
    )


def simulate(deck, device, steps=0, threads=1):
    """A simulation after some steps. Test decks are coarse on purpose, so their warnings are dropped."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        simulation = motes.Simulation(deck, device=device, threads=threads)
    simulation.step(steps)
    return simulation


def box(deck):
    """The lower corner and the size, in metres."""
    lower, upper = (np.array(deck["grid"][corner]) for corner in ("lower", "upper"))
    return lower, upper - lower


def vector(source, name):
    """E, B or J of a simulation or a run, indexed [component, x, y, z]."""
    return np.array([source.field(name + axis).values for axis in "xyz"], float)


def particles(source, name):
    """A species in the order of its ids, with positions `x` and momenta `p` indexed [axis, particle]."""
    found = source.particles(name)
    order = np.argsort(found["id"])
    return {
        "id": found["id"][order],
        "weight": found["weight"][order],
        "x": np.array([found[axis][order] for axis in "xyz" if axis in found]),
        "p": np.array([found[f"p{axis}"][order] for axis in "xyz"]),
    }


def wrapped(distance, deck):
    """The shortest of the periodic images of displacements, indexed [axis, particle]."""
    size = box(deck)[1][:, None]
    return distance - size * np.round(distance / size)


def state(source, deck):
    """All that a simulation or a run shows. Positions become phases, so that the walls do not matter."""
    found = {name: vector(source, name) for name in "EBJ"}
    lower, size = box(deck)
    for name in deck.get("species", {}):
        species = particles(source, name)
        species["x"] = np.exp(2j * np.pi * ((species["x"].T - lower) / size).T)
        found |= {f"{name} {key}": values for key, values in species.items()}
    return found


def assert_agree(found, expected, tolerance, label=""):
    """Each array within a share of its largest value, and ids exactly."""
    assert set(found) == set(expected), label
    for key in expected:
        assert found[key].shape == expected[key].shape, f"{label}: {key}"
        allowed = 0 if key.endswith(" id") else tolerance * np.abs(expected[key]).max(initial=0)
        np.testing.assert_allclose(
            found[key], expected[key], rtol=0, atol=allowed, equal_nan=False, err_msg=f"{label}: {key}"
        )


def repeatability(device):
    """How far two runs of one deck may differ. Only the CPU fixes the order of its sums."""
    return 0 if device == "cpu" else 1e-11


def b_spline(order, x, integrated=False):
    """The centred B-spline as a sum of truncated powers, or its integral from minus infinity."""
    x, power = np.clip(x + (order + 1) / 2, -1, order + 1), order + integrated
    terms = ((-1) ** k * math.comb(order + 1, k) * (x >= k) * (x - k) ** power for k in range(order + 2))
    return sum(terms) / math.factorial(power)


def on_nodes(shape, x, cells):
    """`shape(x - node)` for positions in cells, summed over periodic images and indexed [particle, node]."""
    nodes = np.arange(-4, cells + 5)
    return shape(x[:, None] - nodes) @ (nodes[:, None] % cells == np.arange(cells))


def deposited(amounts, shapes):
    """The sum over particles of an amount times the outer product of the shapes along each axis."""
    axes = "ijk"[: len(shapes)]
    return np.einsum(f"p,{','.join('p' + axis for axis in axes)}->{axes}", amounts, *shapes, optimize=True)


def smoothed(values, passes):
    """The binomial filter: each pass along each axis multiplies a wave by cos²(k dx / 2)."""
    spectrum = np.fft.fftn(values)
    for frequencies in np.ix_(*map(np.fft.fftfreq, values.shape)):
        spectrum *= np.cos(np.pi * frequencies) ** (2 * passes)
    return np.fft.ifftn(spectrum).real


def charge_and_mass(species):
    """In SI, for the kinds that test decks use."""
    if "particle" in species:
        kinds = {"electron": (-si.e, si.m_e), "positron": (si.e, si.m_e), "proton": (si.e, si.m_p)}
        return kinds[species["particle"]]
    charge, mass = (float(species[key].split("*")[0]) for key in ("charge", "mass"))
    return charge * si.e, mass * si.m_e


def mode(field, wavevector):
    """The complex a of a field's part Re(a exp(i k·x)), with k in inverse skin depths."""
    phase = sum(k * x / SKIN for k, x in zip(wavevector, np.ix_(*field.coordinates), strict=True))
    return 2 * np.mean(field.values * np.exp(-1j * phase))


def history_of(simulation, steps, every=1):
    rows = [simulation.diagnostics()]
    for _ in range(steps // every):
        simulation.step(every)
        rows.append(simulation.diagnostics())
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def follow(simulation, name, wavevector, end, every=1):
    """Times in 1 / wp up to `end`, and a mode's amplitude at each."""
    times, amplitudes = [], []
    while simulation.time * WP < end:
        simulation.step(every)
        times.append(simulation.time * WP)
        amplitudes.append(mode(simulation.field(name), wavevector))
    return np.array(times), np.array(amplitudes)


def growth_rate(times, amplitudes, start):
    return np.polyfit(times[times > start], np.log(np.abs(amplitudes[times > start])), 1)[0]


@helper
def plain_add(array, index, amount):
    """What `atomic_add` does, without being atomic."""
    before = array[index]
    array[index] = before + amount
    return before
