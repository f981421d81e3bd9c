"""`rappor.simulate` and `rappor.reproduce`: made-up populations, whose truth is known."""
