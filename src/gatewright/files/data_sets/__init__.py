"""Hugging Face data sets, on disk, on the hub and in memory, and data frames."""
