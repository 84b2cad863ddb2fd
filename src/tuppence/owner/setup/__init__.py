"""The owner's first minutes: `init`, `doctor` and `service`."""
