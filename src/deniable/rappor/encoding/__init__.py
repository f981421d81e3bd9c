"""`rappor.encode`: from true values to reports."""
