name: Problem
description: Something does not work, or says something that is not true.
body:
  - type: markdown
    attributes:
      value: |
        **Never paste an API key, a private key, a backup or a file from `.storage`.** Issues are public.
        If a key has been shown anywhere, delete it at the exchange or the provider now.

        Nobody from this project will ask for a key, a wallet or a private chat. A reply that does is a scam.

        If real money is at risk, turn the Halt switch on first.
  - type: textarea
    id: what
    attributes:
      label: What happened, and what did you expect?
    validations:
      required: true
  - type: input
    id: versions
    attributes:
      label: Versions of Magpie and Home Assistant
    validations:
      required: true
  - type: dropdown
    id: venue
    attributes:
      label: Venue
      options:
        - Simulator
        - Kraken, on paper
        - Kraken, with real money
        - Bitfinex, on a paper account
  - type: textarea
    id: diagnostics
    attributes:
      label: Diagnostics
      description: Choose Download diagnostics in the portfolio's menu, and drop the file here. It holds no key, balance or prompt.
  - type: textarea
    id: log
    attributes:
      label: Log
      description: Only the lines about Magpie. Read them first, because other integrations may log secrets.
      render: text
  - type: checkboxes
    id: no_keys
    attributes:
      label: Keys
      options:
        - label: There is no key in this report.
          required: true
