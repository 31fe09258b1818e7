# Scores the cells of suites/open.yaml that are new or stale, and publishes the site.
# See docs/scaling.md.
name: Leaderboard

on:
  push:
    branches: [main]
    paths: [harness/**, plugins/**, suites/open.yaml, leaderboard/**, constraints.txt]
  workflow_dispatch:

permissions:
  contents: read

# A run is never cancelled: the next one starts from the cells that it finished.
concurrency:
  group: leaderboard

jobs:
  score:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    env:
      HF_HOME: ${{ github.workspace }}/results/downloads/models
      HARNESS_DATA_DIR: ${{ github.workspace }}/results/downloads/data
      HARNESS_CACHE_DIR: ${{ github.workspace }}/results/cache
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          torch-index: ${{ vars.TORCH_INDEX }}

      - name: Restore models and data
        uses: actions/cache@v4
        with:
          path: results/downloads
          key: downloads-${{ hashFiles('suites/open.yaml') }}
          restore-keys: downloads-
      - name: Restore records and activations
        uses: actions/cache/restore@v4
        with:
          path: |
            results/open
            results/cache
          key: scores-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: scores-

      - name: Add the committed records, and score new and stale cells
        run: make leaderboard
        timeout-minutes: 300
      - name: Keep records and activations, also of a run that failed
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: |
            results/open
            results/cache
          key: scores-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Offer the files to commit
        uses: actions/upload-artifact@v4
        with:
          name: leaderboard
          path: |
            leaderboard
            README.md
      - run: make site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: results/site

  publish:
    needs: score
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
