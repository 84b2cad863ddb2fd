"""A read-only web page, on loopback, that shows where the money goes."""
