name: Services

# The tests know the outside services only through stand-ins. This asks the real ones, with no key.
on:
  schedule:
    - cron: "43 5 * * 2"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  assumptions:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/check-services kraken feeds history
