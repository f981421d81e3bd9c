"""The database: its schema and migrations, and what is written to it and deleted from it."""
