"""What is said in chats, and what is known of them: messages, files, polls, pins and imports."""
