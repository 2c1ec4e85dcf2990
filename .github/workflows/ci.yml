name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

# The jobs run as root, because some tests mount a file system or start a second engine.
jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo .ci/run

  slow:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: sudo env CI=true ./nox -s setup test-slow

  # Only a change to a layer's inputs is compiled. A pull request reads main's cache, and what it
  # saves is never given to main, so this folder needs no signature.
  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: /tmp/layer-cache
          key: layers-${{ hashFiles('boards/**', 'images/debian.lock.yaml', 'images/thor-llama/**', 'recipes/**', 'templates/**', 'src/cubake/layers/**', 'src/cubake/stage/**') }}
          restore-keys: layers-
      - run: sudo ./nox -s setup
      - run: sudo ./nox -s build-thor-llama -- --layer-cache /tmp/layer-cache
      - run: sudo ./nox -s cache -- push thor-llama --to /tmp/layer-cache --compiler-cache
