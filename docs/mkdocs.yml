# `make docs` copies the pages and the files that they link to into docs_dir, in the same layout.
site_name: kernstop
docs_dir: ../build/docs
site_dir: ../build/site
use_directory_urls: false
not_in_nav: experiments/
theme:
  name: material
  font: false
validation:
  anchors: warn
  unrecognized_links: warn
markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as in a Git host's Markdown viewer.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../src]
          options:
            docstring_style: numpy
            filters: ["!^_"]
            members_order: source
            show_source: false
nav:
  - README.md
  - Testing data: [docs/your-data.md, docs/checking.md, docs/gallery.md, docs/robustness.md, docs/assumptions.md]
  - The paper: [docs/reproduction.md, docs/theory.md, docs/method.md]
  - Studies: [docs/configuration.md, docs/studies.md, docs/competitors.md, docs/extending.md, docs/plugins.md]
  - Reference: [docs/reference.md, docs/api.md, docs/performance.md]
  - Development: [docs/architecture.md, CONTRIBUTING.md, CHANGELOG.md]
