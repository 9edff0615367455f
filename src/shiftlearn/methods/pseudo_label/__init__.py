"""Methods that train on their own confident predictions."""
