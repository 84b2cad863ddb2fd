"""Searching the public web and reading its pages."""

from tuppence.web.client import Web
from tuppence.web.download import Refused
from tuppence.web.search import Hit

__all__ = ["Hit", "Refused", "Web"]
