"""Counts, bulk coins, intervals and multiple testing: the numerics that analyses share."""
