#!/usr/bin/env bash
# Makes the entries on mujoco and mujoco-objects, with the paper's readouts. Run it from the repository's root, with
# the `baselines` extra installed.
set -euo pipefail

entry() { # dataset, encoder, readout, seeds
  compbench run "$1" --encoder "$2" --readout "$3" --seeds "$4" --precision float32 --overwrite \
    --out "leaderboard/submissions/$1/${2##*/}-$3.json.gz"
}

for readout in so-opf so-opf-learned; do
  entry mujoco facebook/dinov2-small "$readout" 10
  entry mujoco facebook/dinov2-with-registers-small "$readout" 10
  entry mujoco google/siglip2-base-patch16-224 "$readout" 10
  entry mujoco random-vit "$readout" 10
  entry mujoco pixels "$readout" 3
done

for readout in so-opf-learned-cold so-opf-identity so-opf-enhanced dense dense-enhanced bilinear mlp attention linear \
  slot-contrast retrieval; do
  entry mujoco facebook/dinov2-small "$readout" 3
done

compbench pretrain mujoco
compbench pretrain mujoco --steps 0 --out encoders/ijepa-untrained
entry mujoco encoders/ijepa-mujoco so-opf 3
entry mujoco encoders/ijepa-untrained so-opf 3

for readout in so-opf so-opf-learned retrieval; do
  entry mujoco-objects facebook/dinov2-small "$readout" 3
done
entry mujoco-objects pixels so-opf 3

compbench control mujoco mujoco-objects --name pixel-difference --out leaderboard/submissions/
find leaderboard/submissions -name '*.json' -exec gzip -9nf {} +
