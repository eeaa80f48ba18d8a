"""Verifiers that are sound except for the one bug that each docstring names."""
