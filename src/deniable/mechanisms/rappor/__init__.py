"""RAPPOR's parameters, hashes and two randomizing steps."""
