#!/usr/bin/env bash
# Runs the controls and the ablations of the standard readout on core and core-lite. Run it from the repository's
# root, with the `baselines` extra installed. Finished runs are skipped.
set -euo pipefail

out=leaderboard/submissions/
compbench control core core-lite --out $out
compbench run core core-lite --encoder pixels random-vit --out $out
compbench run core core-lite --encoder facebook/dinov2-small --readout source-only edited-only --out $out
compbench run core --encoder facebook/dinov2-small --readout standard-no-background standard-no-matching --out $out
compbench run core --encoder facebook/dinov2-small --layer 12 --out $out

find $out -name '*.json' -exec gzip -9nf {} +
rm ${out}sweep.csv
