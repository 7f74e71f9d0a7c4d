site_name: playmill
site_description: Train game-playing agents with PPO on an ordinary CPU.

theme:
  name: material
  font: false  # the site loads nothing from other hosts
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - training.md
      - defaults.md
      - evaluation.md
      - python-envs.md
      - writing-games.md
      - self-play.md
      - exploration.md
      - world-model.md
      - rewards.md
      - networks.md
      - experiments.md
  - Games:
      - games/asteroids.md
      - games/balatro.md
      - games/balatro-advice.md
      - games/connect4.md
      - games/npp.md
      - games/poe2.md
      - games/poe2-advice.md
      - games/poker.md
  - Reference:
      - runs.md
      - api.md
      - results.md
      - architecture.md

# `mkdocs build --strict` fails on any of these.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_root_full_path: true
            show_signature_annotations: true
            show_source: false
