cycle:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    force:
      selector:
        boolean: {}
    sleeve:
      selector:
        text: {}
get_state:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
get_scorecard:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: null
review:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: null
weekly_summary:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: null
get_diary:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: {}
    sleeve:
      selector:
        text: {}
    outcome:
      selector:
        select:
          translation_key: outcome
          options:
          - traded
          - held
          - unfilled
          - rejected
          - blocked
          - failed
          - missed
          - observed
    pair:
      selector:
        text: {}
    experiment:
      selector:
        text: {}
    start:
      selector:
        datetime: {}
    end:
      selector:
        datetime: {}
    limit:
      selector:
        number:
          min: 1
          max: 200
          mode: box
    before:
      selector:
        number:
          min: 1
          mode: box
    id:
      selector:
        number:
          min: 1
          mode: box
    prompts:
      selector:
        boolean: {}
top_up:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    amount:
      required: true
      selector:
        number:
          min: 0.01
          max: 1000000000
          step: 0.01
          mode: box
release:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    amount:
      required: true
      selector:
        number:
          min: 0.01
          max: 1000000000
          step: 0.01
          mode: box
backup:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
digest:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    send:
      default: true
      selector:
        boolean: {}
test_notification:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
cancel_stops:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
refresh_universe:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
reconcile:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
liquidate:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    confirm:
      required: true
      selector:
        boolean: {}
export:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    records:
      selector:
        select:
          translation_key: records
          options:
          - diary
          - fills
          - ledger
    path:
      selector:
        text: {}
    start:
      selector:
        datetime: {}
    end:
      selector:
        datetime: {}
