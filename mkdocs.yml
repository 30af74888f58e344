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
  - tutorial.md
  - your-policy.md
  - models.md
  - contracts.md
  - switching.md
  - robustness.md
  - agents.md
  - training.md
  - scale.md
  - results.md
  - records.md
  - measurements.md
  - limits.md
  - reference.md
  - glossary.md
