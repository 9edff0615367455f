"""Using a trained method on new images."""
