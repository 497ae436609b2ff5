#!/usr/bin/env bash
# Makes the reference entries. Run it from the repository's root, with the `baselines` extra installed.
set -euo pipefail

entry() { # encoder, readout, seeds
  compbench run mujoco --encoder "$1" --readout "$2" --seeds "$3" --precision float32 \
    --out "leaderboard/submissions/mujoco/${1##*/}-$2.json.gz"
}

compbench generate mujoco

for readout in so-opf so-opf-learned; do
  entry facebook/dinov2-small "$readout" 10
  entry facebook/dinov2-with-registers-small "$readout" 10
  entry random-vit "$readout" 10
  entry pixels "$readout" 3
done

for readout in so-opf-learned-cold so-opf-identity so-opf-enhanced dense dense-enhanced bilinear mlp attention linear; do
  entry facebook/dinov2-small "$readout" 3
done
