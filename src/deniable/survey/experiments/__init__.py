"""`survey.lift`: experiments whose conversions were flipped."""
