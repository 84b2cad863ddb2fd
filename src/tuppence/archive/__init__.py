"""The only package that holds SQL. Each subject in the archive has a module of plain functions."""
