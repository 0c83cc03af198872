name: Analyst
decider:
  type: blend
  discovery: true
sleeves:
  - name: analyst
    every: 15m
    horizon: 1d
    mandate: Hold the coins that are confidently expected to rise within 1 to 3 days.
skim: 0
feeds: [fear_greed, coindesk, cointelegraph, decrypt]
risk:
  max_trade_pct: 20
  max_daily_spend_pct: 50
  max_exposure_pct: 80
  max_open_positions: 5
  one_position_per_coin: true
  cooldown: 6h
  max_drawdown_pct: 25
  stop_loss: {type: fixed_pct, value: 0.07}
  partial_take_profit: {at: 0.05, fraction: 0.5}
  trailing_stop: {distance: 0.04, after: 0.05}
  take_profit: {type: fixed_pct, value: 0.25}
