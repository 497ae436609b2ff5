#!/usr/bin/env bash
# Runs the studies that are on the results page but not on the leaderboard. Run it from the repository's root, with the
# `timm` extra installed:
#
#   leaderboard/studies/run.sh layers
#   leaderboard/studies/run.sh second-seed
#   leaderboard/studies/run.sh photographs FOLDER    # a folder with COCO's val2017/ and annotations/
#
# The last two use datasets that the leaderboard does not have, so they keep only their table of scores.
set -euo pipefail

out=leaderboard/studies
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case "${1:-}" in
  layers)
    compbench run core-lite --encoder facebook/dinov2-small --layer all --out $out/layers/
    find $out/layers -name '*.json' -exec gzip -9nf {} +
    rm $out/layers/{sweep.csv,layers.png}
    ;;
  second-seed)
    compbench generate core --seed 1 --out "$work/data"
    compbench run core --data "$work/data" --workers 2 --out "$work/runs/" \
      --encoder timm/resnet18.a1_in1k timm/vit_small_patch16_224.dino facebook/dinov2-small
    compbench leaderboard "$work/runs" --data "$work/data" --out "$work/site"
    cp "$work/site/leaderboard-suites.csv" $out/second-seed.csv
    ;;
  photographs)
    compbench generate coco coco-viewpoint --input "$2" --licenses all --out "$work/data"
    compbench run coco coco-viewpoint --data "$work/data" --workers 2 --out "$work/runs/" --readout standard so-opf \
      --encoder facebook/dinov2-small timm/resnet18.a1_in1k random-vit
    compbench control coco coco-viewpoint --name pixel-difference --data "$work/data" --out "$work/runs"
    compbench leaderboard "$work/runs" --data "$work/data" --out "$work/site"
    cp "$work/site/leaderboard.csv" $out/photographs.csv
    ;;
  *)
    echo "usage: $0 layers | second-seed | photographs FOLDER" >&2
    exit 2
    ;;
esac
