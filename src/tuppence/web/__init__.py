"""Searching the public web and reading its pages."""
