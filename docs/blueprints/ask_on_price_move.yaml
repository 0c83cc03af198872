blueprint:
  name: "Magpie: ask a sleeve when a price moves"
  description: >-
    Asks a sleeve now, on top of its own slots, when a coin's price has moved by a set amount,
    however slowly. Each run calls the models and may trade. The move is measured from the price
    at the end of the last cooldown, or from when Home Assistant or this automation started.
  domain: automation
  homeassistant:
    min_version: 2026.10.0
  input:
    price:
      name: Price sensor
      description: Its portfolio is the one that is asked.
      default: sensor.magpie_btc_price
      selector:
        entity:
          filter:
            integration: magpie
            domain: sensor
    move:
      name: Move
      description: Up or down.
      default: 5
      selector:
        number:
          min: 0.1
          max: 99
          step: 0.1
          unit_of_measurement: "%"
          mode: box
    sleeve:
      name: Sleeve
      description: Leave it empty to ask every sleeve, the long-term ones included.
      default: swing
      selector:
        text:
    cooldown:
      name: Cooldown
      description: How long it rests after asking.
      default: { hours: 6 }
      selector:
        duration:

# The one run remembers the price that it started from, so later prices start no other.
mode: single
max_exceeded: silent
variables:
  price: !input price
  move: !input move
  sleeve: !input sleeve
triggers:
  - trigger: state
    entity_id: !input price
    to: ~
conditions:
  - condition: template
    value_template: "{{ states(price) | float(0) > 0 }}"
actions:
  - variables:
      start: >-
        {{ (trigger.from_state.state | float(0) if trigger.from_state else 0)
           or states(price) | float }}
  - wait_template: "{{ (states(price) | float(start) / start - 1) | abs * 100 >= move }}"
  - action: magpie.cycle
    continue_on_error: true
    data: >-
      {{ dict({'sleeve': sleeve} if sleeve else {},
              config_entry_id=config_entry_id(price), force=true) }}
  - delay: !input cooldown
