"""Times every command, function and route at its usual size and at ten times that.

Run from the project's root: python -m benchmarks.sizes [AREA [WORD]]
Each area's module has `list_jobs(times)`, which writes inputs of so many times the usual size in the current
folder, and yields each job's name and its work: the words of a command, or a function to call.
"""
