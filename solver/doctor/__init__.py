"""What `motes doctor` does."""
