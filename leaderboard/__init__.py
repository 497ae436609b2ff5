"""The leaderboard: `ranking` ranks submissions, `exports` makes its tables, and `website` makes its pages."""
