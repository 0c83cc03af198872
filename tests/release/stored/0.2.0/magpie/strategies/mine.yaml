
name: Mine
orders: market
feeds: [fear_greed, coindesk, "http://127.0.0.1:1/dead.rss"]
sleeves:
  - {name: all, every: day, at: "07:00", horizon: 1d}
  - {name: vault, share: 0, every: month, horizon: 365d}
risk:
  max_drawdown_pct: 60
  stop_loss: {type: fixed_pct, value: 0.07}
  partial_take_profit: {at: 0.05, fraction: 0.5}
  trailing_stop: {distance: 0.04, after: 0.05}
