"""Reinforcement learning: tasks and rewards whose behaviour is known."""
