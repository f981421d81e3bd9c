"""The pages that a respondent sees."""
