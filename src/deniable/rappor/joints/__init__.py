"""`rappor.joint`: fits the joint table of two questions to pairs of reports."""
