"""The trusted core: coins, designs, RAPPOR and their epsilons.

Standard library only, relative imports only, and Python 3.10, since `deniable-client` ships it too.
"""
