name: Validate

on:
  push:
    branches: [main]
  pull_request:
  # Both checks follow Home Assistant's newest rules, so they can fail with no change here.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  hassfest:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # hassfest checks every manifest that it finds, and the benchmarks have one of their own.
          sparse-checkout: custom_components
      - uses: home-assistant/actions/hassfest@master

  hacs:
    runs-on: ubuntu-latest
    steps:
      - uses: hacs/action@main
        with:
          category: integration
