"""Figures and explanations, shared by the chat and the shell. They only read."""
