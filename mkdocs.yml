site_name: adcompiler
site_dir: build/site
strict: true
use_directory_urls: false # So that the site also opens from the disk.
exclude_docs: /hooks.py
not_in_nav: /examples/
hooks: [docs/hooks.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme: readthedocs

markdown_extensions:
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            show_overloads: false
            separate_signature: true
            docstring_section_style: list

nav:
  - index.md
  - Guide:
      - guide/first-steps.md
      - guide/fit-a-model.md
      - guide/sample.md
      - guide/constraints.md
      - guide/make-it-fast.md
      - guide/debug.md
      - guide/write-a-rule.md
      - guide/ship-it.md
      - guide/migrating.md
      - guide/examples.md
  - Reference:
      - reference/api.md
      - reference/semantics.md
      - reference/limits.md
      - reference/loops.md
      - reference/coverage.md
      - reference/libraries.md
      - reference/solvers.md
      - reference/custom-rules.md
      - reference/numba.md
      - reference/gpu.md
      - reference/command-line.md
      - reference/environment.md
      - reference/performance.md
  - Internals:
      - internals/architecture.md
      - internals/residual.md
      - internals/dynamic-route.md
      - internals/escape-analysis.md
      - internals/calls.md
      - internals/solvers.md
      - internals/targets.md
      - internals/rules.md
      - internals/extending.md
      - internals/testing.md
      - internals/glossary.md
