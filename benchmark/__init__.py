"""The benchmark's protocol: datasets on disk, submissions, and how they are scored."""
