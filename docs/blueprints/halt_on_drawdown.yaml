blueprint:
  name: "Magpie: halt on a drawdown"
  description: >-
    Halts a portfolio when it falls too far below its peak. If you resume, it halts again only
    after the drawdown has been back within the limit, or after a restart or reload.
  domain: automation
  homeassistant:
    min_version: 2026.10.0
  input:
    drawdown:
      name: Drawdown sensor
      default: sensor.magpie_drawdown
      selector:
        entity:
          filter:
            integration: magpie
            domain: sensor
    halt:
      name: Halt switch
      default: switch.magpie_halt
      selector:
        entity:
          filter:
            integration: magpie
            domain: switch
    limit:
      name: Limit
      description: How far below its peak the portfolio may fall.
      default: 15
      selector:
        number:
          min: 0.1
          max: 99
          step: 0.1
          unit_of_measurement: "%"
          mode: box

triggers:
  - trigger: numeric_state
    entity_id: !input drawdown
    above: !input limit
  # The limit may have been crossed while Home Assistant was off.
  - trigger: homeassistant
    event: start
conditions:
  - condition: numeric_state
    entity_id: !input drawdown
    above: !input limit
actions:
  - action: switch.turn_on
    target:
      entity_id: !input halt
