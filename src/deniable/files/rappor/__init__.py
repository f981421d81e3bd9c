"""RAPPOR's files: parameters, values, reports, counts, maps, results and the master secret."""
