# A hydrogen plasma flows at Mach 1.5 onto an insulator, which charges up until it takes no net current.
# Theory: the wall floats at -T ln(sqrt(m_p / (2 pi m_e)) / 1.5) = -24.3 V, behind a few Debye lengths of sheath.
# That is what a particle on the wall feels, across its shape; phi on the wall's own node is near -25 V.
model: electrostatic
constants:
  n0: 1e16 m^-3
  T: 10 eV
  wp: sqrt(n0 * q_e**2 / (eps0 * m_e))
  debye: sqrt(T / m_e) / wp
  flow: 1.5 * sqrt(T / m_p)
grid:
  cells: [96]
  size: [24 * debye]
  boundaries:
    x: [insulating, conductor]
time: {end: 1600 / wp, dt: 0.1 / wp}
species:
  electrons:
    particle: electron
    density: n0
    temperature: T
    per_cell: 100
    inject: {wall: x_upper, current_density: q_e * n0 * sqrt(T / (2 * pi * m_e)), per_step: 16}
  ions:
    particle: proton
    density: n0
    drift: [-flow, 0, 0]
    per_cell: 100
    loading: quiet
    inject: {wall: x_upper, current_density: q_e * n0 * flow, per_step: 1.4}
output:
  history: {every: 20}
  snapshots: {interval: 200 / wp}
