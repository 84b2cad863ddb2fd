"""The conversations: when one takes a turn, what the model is shown, and what is done with its answer."""
