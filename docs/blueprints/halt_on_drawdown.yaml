blueprint:
  name: "Magpie: halt on a drawdown"
  description: >-
    Halts a portfolio that is too far below its peak. If you resume, it halts again only after
    the drawdown has been back within the limit, after a restart or reload, or when you change
    this automation or switch it back on.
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
    id: crossed
    entity_id: !input drawdown
    above: !input limit
  # The limit may have been passed before this automation was started, saved or switched on.
  - trigger: homeassistant
    event: start
  - trigger: event
    event_type: automation_reloaded
  - trigger: time_pattern
    minutes: "*"
conditions:
  - alias: The limit was just crossed, or this has not halted since it was switched on
    condition: template
    value_template: >-
      {% set last = this.attributes.last_triggered %}
      {{ trigger.id == 'crossed' or not last or as_datetime(last) < as_datetime(this.last_changed) }}
  - condition: numeric_state
    entity_id: !input drawdown
    above: !input limit
actions:
  - action: switch.turn_on
    target:
      entity_id: !input halt
