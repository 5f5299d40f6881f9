"""Particle-in-cell with the field of Poisson's equation."""
