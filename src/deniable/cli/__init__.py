"""Measure a population while each person in it can deny their own answer."""
