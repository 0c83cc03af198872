blueprint:
  name: "Magpie: run a cycle at your own time"
  description: >-
    Asks the traders for a decision at a time that you choose, on top of their own slots.
    Each run calls the models and may trade.
  domain: automation
  homeassistant:
    min_version: 2026.10.0
  input:
    portfolio:
      name: Portfolio
      selector:
        config_entry:
          integration: magpie
    at:
      name: Time
      selector:
        time:
    weekdays:
      name: Days
      default: [mon, tue, wed, thu, fri, sat, sun]
      selector:
        select:
          multiple: true
          options:
            - { value: mon, label: Monday }
            - { value: tue, label: Tuesday }
            - { value: wed, label: Wednesday }
            - { value: thu, label: Thursday }
            - { value: fri, label: Friday }
            - { value: sat, label: Saturday }
            - { value: sun, label: Sunday }
    sleeve:
      name: Sleeve
      description: Leave it empty to ask every sleeve, the long-term ones included.
      default: swing
      selector:
        text:

variables:
  portfolio: !input portfolio
  sleeve: !input sleeve
triggers:
  - trigger: time
    at: !input at
    weekday: !input weekdays
actions:
  - action: magpie.cycle
    data: >-
      {{ dict({'sleeve': sleeve} if sleeve else {}, config_entry_id=portfolio, force=true) }}
