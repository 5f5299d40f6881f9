"""What the electromagnetic and electrostatic models share."""
