"""Gyrokinetic markers: their orbits, weights and rings."""
