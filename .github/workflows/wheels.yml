# Builds recipes/release.toml in shards, then merges, verifies and tests the wheels.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -Cwheel.cmake=false --editable '.[build,ptxas]'
      - id: plan
        run: |
          matrix=$(hipwright plan recipes/release.toml --shards 8)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  compile:
    needs: plan
    runs-on: ubuntu-latest
    strategy:
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: sudo apt-get update && sudo apt-get install -y ccache
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ strategy.job-index }}-${{ github.sha }}
          restore-keys: ccache-${{ strategy.job-index }}-
      - run: pip install -Cwheel.cmake=false --editable '.[build,ptxas]'
      - run: hipwright build recipes/release.toml --shard ${{ matrix.shard }} --output shards
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ strategy.job-index }}
          path: shards

  wheels:
    needs: compile
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - run: pip install nox
      - run: nox -s wheels -- shards/*.zip
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/release
