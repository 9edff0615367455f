"""The method for when none is chosen."""
