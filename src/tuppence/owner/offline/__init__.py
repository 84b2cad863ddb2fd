"""The pipeline with other ends than Telegram: the demo and the forecast."""
