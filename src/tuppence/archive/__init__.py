"""The only package that holds SQL: one SQLite file, and a module of plain functions for each subject in it."""
