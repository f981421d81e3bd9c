"""From a user's table to checked answers and a sample design, for every analysis."""
