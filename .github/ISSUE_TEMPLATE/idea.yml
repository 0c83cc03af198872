name: Idea or question
description: Anything that is not a fault.
body:
  - type: markdown
    attributes:
      value: "**Never paste an API key or a private key.** Issues are public, and whoever asks you for one is a scammer."
  - type: textarea
    id: what
    attributes:
      label: What do you want to do?
    validations:
      required: true
