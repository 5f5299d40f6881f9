"""Electrostatic particle-in-cell."""
