"""Methods in which several networks teach each other."""
