"""What a plasma run records besides its history and its snapshots."""
