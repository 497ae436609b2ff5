"""The leaderboard's tables, and their export as text, JSON, CSV, Markdown and LaTeX."""
