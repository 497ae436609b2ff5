#!/usr/bin/env bash
# Runs every pretrained encoder on core and core-lite, smallest first. Run it from the repository's root, with the
# `timm` and `open-clip` extras installed. Finished runs are skipped, so it can be stopped and started again.
set -euo pipefail

out=leaderboard/submissions/
compbench run core core-lite --workers 2 --out $out --encoder \
  timm/resnet18.a1_in1k \
  timm/vit_small_patch16_224.dino \
  facebook/dinov2-small \
  facebook/dinov2-with-registers-small \
  microsoft/resnet-50 \
  microsoft/swin-tiny-patch4-window7-224 \
  facebook/dinov2-base \
  facebook/vit-mae-base \
  google/vit-base-patch16-224 \
  open_clip/ViT-B-16.openai \
  google/siglip2-base-patch16-224

find $out -name '*.json' -exec gzip -9nf {} +
rm ${out}sweep.csv
