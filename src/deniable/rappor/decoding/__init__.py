"""`rappor.decode`: from counts to shares, with checks on what they leave unexplained."""
