"""Verifiers that accept no wrong output, never pay junk above a miss, and never raise."""
