"""`rappor.privacy`: what each kind of attacker can learn."""
