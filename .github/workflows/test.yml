name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: newest, python: "3.14", arguments: test}
          - {name: Jazzy, python: "3.12", arguments: test-runtime}
          - {name: TX2 NX, python: "3.10", arguments: test-runtime LIBRARIES=docker/requirements/tx2nx.txt}
          - {name: Humble, python: "3.10", arguments: test-runtime LIBRARIES=scripts/humble-libraries.txt}
          - {name: Arm, python: "3.14", arguments: test-arm}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: matrix.name == 'Arm'
        run: sudo apt-get update && sudo apt-get install --yes qemu-user
      - run: make PYTHON=python${{ matrix.python }} ${{ matrix.arguments }}
