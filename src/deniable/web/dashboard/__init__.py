"""The pages that a collection's owner sees."""
