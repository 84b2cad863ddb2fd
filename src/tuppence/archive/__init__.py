"""The only package that holds SQL. Each subject in the archive has a module of plain functions.

Start with `database.py`. The tables are in `talk/`, `work/`, `memory/` and `ledger.py`.
`searching/` and `figures/` read them, `erasing/` deletes from them, and
tools see only a `ChatArchive`.
"""
