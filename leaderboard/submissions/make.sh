#!/usr/bin/env bash
# Makes the reference entries. Run it from the repository's root, with the `baselines` extra installed.
set -euo pipefail

entry() { # dataset, encoder, readout, seeds
  compbench run "$1" --encoder "$2" --readout "$3" --seeds "$4" --precision float32 --overwrite \
    --out "leaderboard/submissions/$1/${2##*/}-$3.json.gz"
}

out=leaderboard/submissions/
compbench run core core-lite --encoder facebook/dinov2-small pixels random-vit --out $out
compbench run core --encoder facebook/dinov2-small --layer 12 --out $out
compbench run core --encoder facebook/dinov2-small --out $out \
  --readout source-only edited-only standard-no-background standard-no-matching
compbench control core --name scratch-cnn --out $out
compbench control core core-lite mujoco mujoco-objects --name pixel-difference --out $out
compbench ask core-lite --model HuggingFaceTB/SmolVLM-256M-Instruct --out $out
compbench ask core-lite --model HuggingFaceTB/SmolVLM-256M-Instruct --blind --out $out
find $out -name '*.json' -exec gzip -9nf {} +
rm ${out}sweep.csv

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
