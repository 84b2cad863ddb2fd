"""A read-only web page, on loopback, that shows where the money goes.

Each page is a module in `pages`, whose `view` function reads the archive and does all the sums, and
a template of the same name, which only lays the view out. `widgets` holds the tiles, bars and
charts that views are made of. To add a page, write those two and list it in `pages.PAGES`.
"""
