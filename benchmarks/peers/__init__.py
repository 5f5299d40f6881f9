"""The other codes: their input from ours, and their times and answers."""
