"""Readouts predict a pair's support and operation from the patch tokens of its two images.

Start with `task`, the interface that every readout implements, and `registry`, the list of built-in readouts.
`standard` is the readout that ranks encoders, and `paper` has SO-OPF and the readouts that the paper compares it with.
The other modules are the training code that these share.

Many fits are trained at once, so the weights and outputs of a model have a leading `fits` dimension. In tensor shapes:

    fits      the models being trained, one for each fold and seed
    scenes    the scenes in a batch
    pairs     the pairs of one scene, which share its source image
    patches   the patch tokens of one image
    channels  the width of a token
    cells     supports × operations, flattened row by row

Einsum subscripts use f, b, p, n and d for the first five, s for supports and o for operations. Δz is the edited image's
tokens minus the source image's.
"""
