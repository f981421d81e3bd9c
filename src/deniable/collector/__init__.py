"""The collector: takes reports over HTTP, counts each once, and answers the analyst."""
