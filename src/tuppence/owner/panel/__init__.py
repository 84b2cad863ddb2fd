"""A read-only web page, on loopback, that shows where the money goes and why.

Each page is a module in `pages`. Its `view` reads the archive and yields the tiles and cards of
`widgets`, which one template lays out. `words` has a file for each language. To add a page, write
a view and list it in `pages.PAGES`.
"""
