"""Metrics, figures and the run report."""
