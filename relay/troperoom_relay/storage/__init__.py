"""The database, the file stores, and the identity of files."""
