"""The interactive lab for teaching."""
