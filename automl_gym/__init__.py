"""Reinforcement learning environments in which a real network trains."""
