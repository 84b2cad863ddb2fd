"""The only package that talks to model providers."""
