"""What the model reads, as pure functions: no clock, no archive, no network."""
