site_name: culean
site_dir: build/site
strict: true
hooks: [tools/site_pages.py]
theme: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - README.md
  - Kernels: [guide.md, kernel.md, programs.md, batch.md, reference.md]
  - The bindings: [switching.md, dialects.md, threads.md, cython.md]
  - Running it: [platforms.md, troubleshooting.md, performance.md, verification.md, CHANGELOG.md]
  - Developing it: [architecture.md, CONTRIBUTING.md, api/README.md]
