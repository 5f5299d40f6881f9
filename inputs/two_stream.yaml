# Two cold electron beams pass through each other. The box holds the fastest wave, k v = sqrt(3/8) wp.
# Theory: it grows at wp / sqrt(8) = 0.3536 wp, and electric_energy at twice that, until the beams roll
# up into a vortex in phase space at about wp t = 31.
model: electrostatic
constants:
  n0: 1e18 m^-3
  v: 1e6 m/s
  wp: sqrt(n0 * q_e**2 / (eps0 * m_e))
  k: sqrt(3 / 8) * wp / v
grid:
  cells: [128]
  size: [2 * pi / k]
time: {end: 45 / wp, dt: 0.025 / wp}
species:
  rightward:
    particle: electron
    density: n0 / 2 * (1 + 1e-4 * cos(k * x))
    drift: [v, 0, 0]
    per_cell: 64
    loading: regular
  leftward:
    particle: electron
    density: n0 / 2 * (1 + 1e-4 * cos(k * x))
    drift: [-v, 0, 0]
    per_cell: 64
    loading: regular
background: uniform
output:
  history: {every: 4}
  snapshots: {interval: 7.5 / wp}
  slices:
    field: {fields: [Ex], every: 8}
  histograms:
    phase_space:
      species: rightward
      axes: {x: {bins: 128}, vx: {range: [-3 * v, 3 * v], bins: 128}}
      interval: 1 / wp
