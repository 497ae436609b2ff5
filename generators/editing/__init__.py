"""The editing stage applies operations, distractor edits and viewpoint shifts to a scene."""
