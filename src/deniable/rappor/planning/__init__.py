"""`rappor.plan`: the parameters to collect with, and the clients that they need."""
