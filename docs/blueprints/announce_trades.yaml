blueprint:
  name: "Magpie: announce trades"
  description: Says each of the brain's trades aloud, within the hours that you choose.
  domain: automation
  homeassistant:
    min_version: 2026.10.0
  input:
    activity:
      name: Activity
      default: event.magpie_activity
      selector:
        entity:
          filter:
            integration: magpie
            domain: event
    voice:
      name: Text-to-speech engine
      selector:
        entity:
          filter:
            domain: tts
    speakers:
      name: Speakers
      selector:
        entity:
          multiple: true
          filter:
            domain: media_player
    after:
      name: From
      default: "08:00:00"
      selector:
        time:
    before:
      name: Until
      default: "22:00:00"
      selector:
        time:

# Several sleeves can trade at the same moment.
mode: queued
max: 25
triggers:
  - trigger: event.received
    target:
      entity_id: !input activity
    options:
      event_type: [traded]
conditions:
  - condition: time
    after: !input after
    before: !input before
actions:
  # The model's reason is left out: a voice assistant within earshot could take it for a command.
  - action: tts.speak
    target:
      entity_id: !input voice
    data:
      media_player_entity_id: !input speakers
      message: >-
        {% set trade = trigger.to_state.attributes -%}
        Magpie {{ 'bought' if trade.action == 'buy' else 'sold' }}
        {{ trade.pair.split('/')[0] }}
        for {{ '%.2f' | format(trade.fill.cost | float) }} {{ trade.currency }}
        of {{ trade.money }} money.
