"""Applying operations, distractor edits and viewpoint shifts to a scene."""
