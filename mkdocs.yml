# The manual as a site: `make docs`. Its pages load nothing from other hosts.
site_name: harness
site_dir: results/docs
use_directory_urls: false
strict: true
hooks: [docs/outside_links.py]
exclude_docs: |
  *.py
  __pycache__/
extra_css: [site.css]
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - tutorial.md
  - How-to:
      - suites.md
      - your-data.md
      - fmri-files.md
      - transcripts.md
      - meg-eeg.md
      - speech.md
      - reading.md
      - grammar.md
      - probing.md
      - models.md
      - python.md
      - tuning.md
      - results.md
      - scaling.md
      - plugins.md
  - Methods:
      - protocols.md
      - recordings.md
      - statistics.md
      - published-protocols.md
      - benchmarks.md
  - Findings:
      - why-untrained.md
      - probing-findings.md
      - performance.md
  - Reference:
      - glossary.md
      - reference.md
      - python-api.md
      - input-files.md
      - result-files.md
      - limits.md
      - troubleshooting.md
      - untested.md
  - The project:
      - architecture.md
      - CONTRIBUTING.md
