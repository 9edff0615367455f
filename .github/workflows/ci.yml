name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", torch: "2.14"}
          - {python: "3.12", torch: "2.11"}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install the CPU build of torch
        run: |
          python -m venv .venv
          .venv/bin/pip install "torch==${{ matrix.torch }}.*" torchvision \
            --index-url https://download.pytorch.org/whl/cpu
      - run: .ci/run
