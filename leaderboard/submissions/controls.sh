#!/usr/bin/env bash
# Runs the controls and the ablations of the standard readout on core and core-lite. Run it from the repository's
# root, with the `baselines` extra installed. Finished runs are skipped.
set -euo pipefail

out=leaderboard/submissions/
compbench run core-lite core --workers 2 --out $out --encoder facebook/dinov2-small \
  --readout source-only edited-only standard-no-background standard-no-matching
compbench run core-lite core --workers 2 --out $out --encoder pixels random-vit
compbench control core-lite core --out $out

find $out -name '*.json' -exec gzip -9nf {} +
rm ${out}sweep.csv
