"""`tuppence forecast`: replays a chat's past with a bot in it, and adds up the bill."""
