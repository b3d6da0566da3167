"""Comparisons between the conditions of an experiment, for both methods."""
