"""Equilibria, triangles and finite elements in the poloidal plane of a tokamak."""
