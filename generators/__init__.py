"""This package turns a recipe into a dataset.

Data passes through these stages, in order:

1. `recipes` reads and checks the TOML file that defines a dataset.
2. `sources` supplies scenes. A scene is a source image with a mask for each support.
3. `editing` makes one edited image of a scene for each cell of the grid, with the edits that `operations` defines.
4. `writing` assigns the scenes to splits, and writes the shards, the manifest and the dataset card.

`pipeline` runs those stages on worker processes, and holds `generate`. Once a dataset is finished, `audit` checks
it (`verify`) and `publishing` uploads it to the Hugging Face Hub (`publish`).

Every stage that needs random numbers gets them from `seeding`, so a recipe always gives the same dataset.
"""
