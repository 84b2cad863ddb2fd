"""A read-only web page, on loopback, that shows where the money goes and why.

Each page is a module in `pages`, whose `view` function reads the archive and does all the sums, and
a template of the same name, which only lays the view out. `widgets` holds the tiles, bars and
charts that views are made of, and `words` has a file for each language. To add a page, write a
view and a template, and list it in `pages.PAGES`.
"""
