"""The ways to turn counts into shares, and the checks on what they leave unexplained."""
