site_name: vsusp
site_description: Bayesian variable selection with shrinkage priors
exclude_docs: "*.py"
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - tables
  - toc: {permalink: true}
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/option_help.py]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: true
            show_root_heading: true
            show_source: false
nav:
  - Getting started: index.md
  - Choosing a prior and a rule: choosing.md
  - Worked analyses:
      - analyses/clinical.md
      - analyses/expression.md
      - analyses/fine-mapping.md
  - Guide:
      - data.md
      - genomics.md
      - outcomes.md
      - clusters.md
      - priors.md
      - structure.md
      - answer.md
      - rules.md
      - results.md
      - evaluation.md
      - large-runs.md
  - Other ways in:
      - command-line.md
      - scikit-learn.md
      - storage.md
      - reference-interface.md
  - Extending:
      - plugins.md
      - tutorials/prior.md
      - tutorials/structured-prior.md
      - tutorials/likelihood.md
      - tutorials/component.md
      - tutorials/selector.md
      - tutorials/backend.md
      - studies.md
  - Evidence:
      - sampler.md
      - performance.md
      - validation.md
      - limits.md
  - Reference:
      - glossary.md
      - api.md
      - architecture.md
      - contributing.md
