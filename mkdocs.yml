site_name: galahad
site_description: Change a robot policy's instruction mid-episode in LIBERO, and check what it does.
use_directory_urls: false  # So that site/index.html opens with no server.
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network.
  navigation_depth: 3
extra_css: [manual.css]
hooks: [scripts/mkdocs_links.py]

# `make docs` builds strictly, so each of these fails it.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How to run your policy:
      - Your policy: your-policy.md
      - Models and servers: models.md
      - Training: training.md
      - Agents and judges: agents.md
  - How to design an experiment:
      - Switches: switching.md
      - Language and robustness: robustness.md
  - Running at scale: scale.md
  - Results: results.md
  - Scores and records: records.md
  - Reference:
      - Glossary: glossary.md
      - Reference: reference.md
      - Contracts: contracts.md
      - Limits: limits.md
  - Measurements: measurements.md
