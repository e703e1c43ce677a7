name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      OMP_NUM_THREADS: 1
      MPLBACKEND: agg
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: settings.ini
      - run: pip install -c constraints.txt -e ".[dev]"
      - if: runner.os == 'Linux'
        run: |
          python scripts/check_exports.py
          ruff check .
          ruff format --check .
          mypy
      - run: nbdev_test --n-workers 2
        env:
          PYTHONUTF8: 1 # for nbdev's own reading of the notebooks
      - run: pytest -n 2
      - if: runner.os != 'Linux' # where torch's CUDA build would fill the disk
        run: python scripts/check_install.py
