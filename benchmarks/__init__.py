"""Measurements of speed and accuracy. Each module says how to run it."""
