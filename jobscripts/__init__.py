"""Batch scripts: the sites, the template, and the scripts that the two make."""
