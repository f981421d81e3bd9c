"""Plan a collection, publish it on a collector, and read its results.

The collector's token is read from DENIABLE_ADMIN_TOKEN, or else from DENIABLE_READ_TOKEN.
"""
