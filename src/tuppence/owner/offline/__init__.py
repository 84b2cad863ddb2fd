"""The real bot without Telegram, on one `Stage`: the demo, the forecast and the audition."""
