"""The user's type checker and tests: run in a copy of the repository, read, and compared."""
