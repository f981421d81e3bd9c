"""`rappor.discover`: reads values that are on no list out of `tree` counts."""
