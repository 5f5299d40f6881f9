# Magnetic reconnection in a Harris sheet of electrons and positrons, between conducting mirrors.
# Expect an X-point in the middle and one island. Around wp t = 100 flux reconnects at about 0.07 vA B0, with
# vA = 0.76 c, as is usual without collisions. By the end, a fifth of magnetic_energy is in the particles.
model: electromagnetic
constants:
  n0: 1e18 m^-3                 # of each species, in the middle of the sheet
  wp: sqrt(n0 * q_e**2 / (eps0 * m_e))
  skin: c / wp
  T: 0.25 * m_e * c**2
  beta: 0.3                     # of the sheet's particles, along z
  B0: sqrt(4 * mu0 * n0 * T * sqrt(1 - beta**2))     # its pressure is that of the sheet
  width: B0 / (2 * mu0 * q_e * n0 * beta * c)        # and its curl is the sheet's current
  Lx: 40 * skin
  Ly: 20 * skin
  flux: 0.3 * B0 * width        # of the ripple that starts an X-point in the middle
grid:
  cells: [128, 64]
  lower: [-Lx / 2, -Ly / 2]
  upper: [Lx / 2, Ly / 2]
  boundaries: {y: {kind: conductor, particles: reflect}}
time: {end: 160 / wp}
numerics: {filter_passes: 1}
species:
  sheet_electrons:
    particle: electron
    density: where(abs(y) < 4 * width, n0 * sech(y / width)**2, 0)
    temperature: T
    drift: [0, 0, beta * c]
    per_cell: 16
  sheet_positrons:
    particle: positron
    density: where(abs(y) < 4 * width, n0 * sech(y / width)**2, 0)
    temperature: T
    drift: [0, 0, -beta * c]
    per_cell: 16
  electrons: {particle: electron, density: 0.2 * n0, temperature: T, per_cell: 6}
  positrons: {particle: positron, density: 0.2 * n0, temperature: T, per_cell: 6}
background: matching
fields:
  initial:
    B:
      - B0 * tanh(y / width) - flux * pi / Ly * cos(2 * pi * x / Lx) * sin(pi * y / Ly)
      - flux * 2 * pi / Lx * sin(2 * pi * x / Lx) * cos(pi * y / Ly)
      - 0
output:
  history: {every: 10}
  snapshots: {interval: 10 / wp, fields: [B, J], species: []}
  probes:
    middle: {at: [0, 0], fields: [Ez], every: 2}
  histograms:
    spectrum:
      species: electrons
      axes: {energy: {range: [10 keV, 10 MeV], scale: log, bins: 60}}
      interval: 10 / wp
