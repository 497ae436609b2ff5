name: leaderboard

on:
  pull_request:
    paths: ["leaderboard/**"]
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  score:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: sudo apt-get update && sudo apt-get install -y libegl1 libgl1 libgl1-mesa-dri
      # The API reference imports every public name, and some of those need torch.
      - run: pip install --upgrade pip && pip install ".[baselines]" --group docs
      - run: compbench generate core core-lite mujoco mujoco-objects
      - run: compbench leaderboard leaderboard/submissions --out site --docs docs/
      - run: sphinx-build -EWq -d build/doctrees docs site/docs
      - run: cat site/leaderboard.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  publish:
    if: github.event_name == 'push'
    needs: score
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
