"""The formulas, likelihoods and inference behind `survey.regress`."""
