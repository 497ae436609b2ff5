"""The leaderboard's static website, and the standalone reports that share its templates."""
