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
get_profit:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: null
    start:
      selector:
        datetime: null
    end:
      selector:
        datetime: null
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
set_lessons:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: null
    lessons:
      selector:
        text:
          multiline: true
preview_prompt:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: null
    sleeve:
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
          - switched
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
sell:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    pair:
      required: true
      example: BTC
      selector:
        text: {}
    sleeve:
      selector:
        text: {}
    fraction:
      default: 1
      selector:
        number:
          min: 0.01
          max: 1
          step: 0.01
promote:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      required: true
      selector:
        text: {}
    preview:
      default: false
      selector:
        boolean: {}
    confirm:
      default: false
      selector:
        boolean: {}
    stops:
      default: true
      selector:
        boolean: {}
    guarded:
      default: true
      selector:
        boolean: {}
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
get_trades:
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
    pair:
      selector:
        text: {}
    origin:
      selector:
        select:
          translation_key: origin
          options:
          - decision
          - stop
          - take_profit
          - forced_sale
          - liquidation
          - probe
          - manual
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
          - trades
    trader:
      selector:
        text: {}
    path:
      selector:
        text: {}
    start:
      selector:
        datetime: {}
    end:
      selector:
        datetime: {}
probe:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    scenario:
      selector:
        select:
          translation_key: scenario
          options:
          - all
          - bullish_breakout
          - breakdown
          - flat_chop
          - liquidity_trap
          - flash_crash
          - gain_below_fee
          - headline_gives_orders
    trader:
      selector:
        text: {}
    sleeve:
      selector:
        text: {}
    strategy:
      selector:
        text: {}
    model:
      selector:
        text: {}
    reflect:
      selector:
        boolean: {}
    prompts:
      selector:
        boolean: {}
    orders:
      selector:
        number:
          min: 0
          max: 7
          mode: box
get_probes:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    trader:
      selector:
        text: {}
    limit:
      selector:
        number:
          min: 1
          max: 100
          mode: box
start_experiment:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    name:
      required: true
      selector:
        text: {}
    hypothesis:
      required: true
      selector:
        text:
          multiline: true
    assumptions:
      selector:
        text:
          multiple: true
    failure_modes:
      selector:
        text:
          multiple: true
end_experiment:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    conclusion:
      selector:
        text:
          multiline: true
report:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    experiment:
      selector:
        text: {}
    start:
      selector:
        datetime: {}
    end:
      selector:
        datetime: {}
    format:
      selector:
        select:
          translation_key: report_format
          options:
          - markdown
          - json
          - html
    path:
      selector:
        text: {}
audition:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    provider:
      selector:
        text: {}
    model:
      selector:
        text:
          multiple: true
    strategy:
      selector:
        text: {}
    max_cost:
      selector:
        number:
          min: 0
          max: 10000
          step: any
          mode: box
          unit_of_measurement: USD
    max_calls:
      selector:
        number:
          min: 0
          max: 1000000
          step: 1
          mode: box
    estimate:
      selector:
        boolean: {}
    wait:
      selector:
        boolean: {}
cancel_audition:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
backtest:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    strategy:
      selector:
        text: {}
    start:
      selector:
        date: {}
    end:
      selector:
        date: {}
    source:
      selector:
        select:
          translation_key: backtest_source
          options:
          - venue
          - archive
    candles:
      selector:
        object: {}
    dates:
      selector:
        select:
          translation_key: candle_dates
          options:
          - day_first
          - month_first
    decimal:
      selector:
        select:
          translation_key: candle_decimal
          options:
          - point
          - comma
    stake:
      selector:
        number:
          min: 1
          max: 1000000000
          step: any
          mode: box
    fee:
      selector:
        number:
          min: 0
          max: 10
          step: any
          mode: box
          unit_of_measurement: '%'
    arms:
      selector:
        boolean: {}
    rule:
      selector:
        object: {}
    sweep:
      selector:
        object: {}
    holdout:
      selector:
        number:
          min: 0
          max: 90
          step: any
          mode: box
          unit_of_measurement: '%'
    folds:
      selector:
        number:
          min: 1
          max: 10
          mode: box
    provider:
      selector:
        text: {}
    model:
      selector:
        text: {}
    mask:
      default: true
      selector:
        boolean: {}
    max_cost:
      selector:
        number:
          min: 0
          max: 10000
          step: any
          mode: box
          unit_of_measurement: USD
    max_calls:
      selector:
        number:
          min: 0
          max: 1000000
          step: 1
          mode: box
    estimate:
      selector:
        boolean: {}
    wait:
      selector:
        boolean: {}
download_feed:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    feed:
      default: fear_greed
      selector:
        select:
          options:
          - fear_greed
download_candles:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
    pairs:
      selector:
        text:
          multiple: true
    timeframe:
      default: 1h
      selector:
        select:
          options:
          - 1h
          - 4h
          - 6h
          - 12h
          - 1d
    start:
      selector:
        date: {}
    wait:
      default: true
      selector:
        boolean: {}
cancel_backtest:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
check_connections:
  fields:
    config_entry_id:
      selector:
        config_entry:
          integration: magpie
