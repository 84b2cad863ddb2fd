"""Answering: turns, the agent loop, epochs and summaries, and the ways out of a failed turn."""
