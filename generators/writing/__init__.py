"""The writing stage turns edited scenes into a dataset's folder.

Workers encode each scene (`encoding`) and keep it on disk (`staging`). `dataset_files` then assigns the scenes to
splits, and writes the shards, index, card, preview and manifest into a draft, which `output_folder` moves into place.
"""
