"""Collections on a running collector. The token is read from DENIABLE_ADMIN_TOKEN, or
else from DENIABLE_READ_TOKEN.
"""
