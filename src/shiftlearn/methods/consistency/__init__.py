"""Methods that ask for the same prediction under noise."""
