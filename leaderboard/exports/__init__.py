"""The leaderboard's tables, and their text formats."""
