# `make docs` builds this site. docs/hooks.py adds its navigation, API reference and source pages.
site_name: gofish-env
site_description: Go Fish as a reinforcement-learning environment
strict: true
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

not_in_nav: /source/
extra_css: [site.css]
extra:
  # docs/hooks.py writes this. With "iframe-worker" in its name, the offline plugin fetches no other.
  polyfills: [search/instead-of-iframe-worker.js]

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, toc.integrate]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }

markdown_extensions:
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - offline # so that site/index.html opens with no server
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, train, app]
          options:
            extensions: [docs/hooks.py:EnvSignature]
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_symbol_type_toc: true
