"""What the bots read beside the recent talk: digests, summaries and documents."""
