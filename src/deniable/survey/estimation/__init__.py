"""`survey.estimate`: shares, means and totals."""
