"""Statistics that analyses share: intervals, comparisons of rates, and multiple testing."""
