"""What an owner uses from the shell: the commands, setup, the panel, offline runs and backups."""
