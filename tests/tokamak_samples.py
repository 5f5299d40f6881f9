"""G-EQDSK files of analytic equilibria."""

import numpy as np
from freeqdsk import geqdsk
from scipy.integrate import cumulative_simpson
from scipy.optimize import brentq


def cyclone_q(r):
    return 0.28 + 2.24 * r


def _write(path, R, Z, psi, edge, current, q, boundary, wall, axis, flux_factor=1.0, changes=None):
    """psi is 0 on the axis and rises outward, so the current runs clockwise. `changes` replaces entries."""
    data = {
        "rleft": R[0],
        "rdim": R[-1] - R[0],
        "zmid": (Z[0] + Z[-1]) / 2,
        "zdim": Z[-1] - Z[0],
        "rcentr": axis[0],
        "bcentr": current[0] / axis[0],
        "rmagx": axis[0],
        "zmagx": axis[1],
        "simagx": 0.0,
        "sibdry": flux_factor * edge,
        "cpasma": -1e6,
        "fpol": current,
        "pres": 0 * current,
        "qpsi": q,
        "psi": flux_factor * psi,
        "rbdry": boundary[0],
        "zbdry": boundary[1],
        "rlim": wall[0],
        "zlim": wall[1],
    }
    with path.open("w") as file:
        geqdsk.write(data | (changes or {}), file)
    return path


def write_circular_geqdsk(path, safety_factor=cyclone_q, inverse_aspect_ratio=0.36, points=129, **options):
    """The circular equilibrium with R0 = 1.67 m and B0 = 2 T. Its r becomes `circular_label(r)`."""
    major, strength = 1.67, 2.0
    minor = inverse_aspect_ratio * major
    radii, flux = _circular_flux(safety_factor, inverse_aspect_ratio)
    flux = strength * minor**2 * flux
    Z = 1.2 * minor * np.linspace(-1, 1, points)
    psi = np.interp(np.hypot(Z[:, None], Z) / minor, radii, flux)
    edge = np.interp(1, radii, flux)
    q = safety_factor(np.interp(edge * np.linspace(0, 1, points), flux, radii))
    circle = minor * np.exp(2j * np.pi * np.linspace(0, 1, 65))
    boundary, wall = ((major + size * circle.real, size * circle.imag) for size in (1, 1.15))
    current = np.full(points, strength * major)
    return _write(path, major + Z, Z, psi, edge, current, q, boundary, wall, (major, 0.0), **options)


def circular_label(r, safety_factor=cyclone_q, inverse_aspect_ratio=0.36):
    """sqrt(psi_N) of the circle r/a, which is what a deck calls r once the equilibrium is a file."""
    radii, flux = _circular_flux(safety_factor, inverse_aspect_ratio)
    return np.sqrt(np.interp(r, radii, flux) / np.interp(1, radii, flux))


def _circular_flux(safety_factor, inverse_aspect_ratio):
    radii = np.linspace(0, 1.7, 170_001)
    slope = radii / (safety_factor(radii) * np.sqrt(1 - (inverse_aspect_ratio * radii) ** 2))
    return radii, cumulative_simpson(slope, x=radii, initial=0)


# A lower single null of DIII-D's size. In x and y, which are about (R - R0) / a and Z / |Z_x|, psi_N is
# x^2 + 3 y^2 + 2 y^3, with a saddle at y = -1. The shear of x gives triangularity.
DIVERTED_AXIS = (1.7, 0.1)
DIVERTED_X_POINT = (1.45, -1.2)
DIVERTED_EDGE_FLUX = 0.2
DIVERTED_WALL = np.array(
    [(0.98, -1.45), (1.3, -1.45), (1.42, -1.38), (1.55, -1.45), (1.9, -1.45), (1.9, -1.2), (2.3, -0.6),
     (2.4, 0.1), (2.25, 0.6), (1.8, 0.9), (1.2, 0.9), (0.98, 0.6)]
)  # fmt: skip


def diverted_flux(R, Z):
    """psi_N."""
    y = (Z - 0.1) / 1.3
    return ((R - 1.7 + 0.25 * y**2) / 0.6) ** 2 + 3 * y**2 + 2 * y**3


def diverted_current(flux):
    return 3.4 * (1 + 0.02 * (1 - np.minimum(flux, 1)) ** 2)


def _diverted_surface(flux, angles):
    """R, Z and |dl / (grad psi_N d angle)|. Between its two ends, y runs as the cosine of the angle."""
    ends = [
        brentq(lambda y: 3 * y**2 + 2 * y**3 - flux, *bracket, xtol=1e-15) for bracket in ((-1, 0), (0, 1))
    ]
    y = np.mean(ends) + np.ptp(ends) / 2 * np.cos(angles)
    root = np.sqrt(2 * (y + 1.5 + sum(ends)))  # The cubic's third factor: its roots sum to -3/2.
    x = np.ptp(ends) / 2 * np.sin(angles) * root
    return 1.7 + 0.6 * x - 0.25 * y**2, 0.1 + 1.3 * y, 0.6 * 1.3 / (2 * root)


def diverted_q(flux):
    R, _, weight = _diverted_surface(flux, 2 * np.pi * (np.arange(2000) + 0.5) / 2000)
    return diverted_current(flux) * np.mean(weight / R) / DIVERTED_EDGE_FLUX


def write_diverted_geqdsk(path, points=65, **options):
    """q runs from 2.3 on the axis to 2.6 at r = 0.7. The limiter is concave under the X-point."""
    R, Z = np.linspace(0.9, 2.5, points), np.linspace(-1.6, 1.1, points)
    fluxes = np.linspace(0, 1, points)
    q = np.array([diverted_q(flux) for flux in np.clip(fluxes, 1e-6, 0.999)])
    boundary = _diverted_surface(0.9999, np.linspace(0, 2 * np.pi, 65))[:2]
    psi = DIVERTED_EDGE_FLUX * diverted_flux(R[:, None], Z)
    tables = psi, DIVERTED_EDGE_FLUX, diverted_current(fluxes), q
    return _write(path, R, Z, *tables, boundary, DIVERTED_WALL.T, DIVERTED_AXIS, **options)
