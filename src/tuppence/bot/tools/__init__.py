"""What the model can do. Every word of a description is paid for on every call, so they are terse."""
