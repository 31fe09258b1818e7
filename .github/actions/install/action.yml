name: Install
description: Installs the project into .venv with the pinned versions.
inputs:
  python:
    description: The version of Python.
    default: "3.11"
  torch-index:
    description: An index with a CPU build of torch. Without one, pip takes the large CUDA build.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python }}
    - run: make install
      shell: bash
      env:
        PIP_EXTRA_INDEX_URL: ${{ inputs.torch-index }}
        PIP_NO_CACHE_DIR: "1"
