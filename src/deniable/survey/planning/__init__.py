"""`survey.plan`: sample sizes, power and the choice of a design."""
