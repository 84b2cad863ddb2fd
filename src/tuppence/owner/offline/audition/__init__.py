"""`tuppence audition`: plays made-up situations through the real bot, and scores them by code."""
