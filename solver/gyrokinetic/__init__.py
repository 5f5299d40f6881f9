"""Global delta-f electrostatic gyrokinetics."""
