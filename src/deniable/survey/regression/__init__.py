"""`survey.regress`: formulas, likelihoods and inference."""
