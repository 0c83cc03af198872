name: Patient
decider: {type: llm}
sleeves:
  - name: month
    share: 1
    every: day
    at: "06:00"
    horizon: 30d
    model: deep
    mandate: >-
      Ride trends that last for weeks. Trade only for a move that you expect to be several times
      the cost of a round trip. On most days there is none.
  - name: quarter
    share: 1
    every: monday
    at: "06:00"
    horizon: 90d
    model: deep
    mandate: Hold positions for up to 3 months. Trade rarely, on the larger trend.
skim: 0
orders: maker_then_market
feeds: [fear_greed, funding]
risk:
  stop_loss: {type: model}
  max_trade_pct: 20
  max_position_pct: 40
  max_exposure_pct: 80
  max_daily_spend_pct: 50
  max_monthly_fees_pct: 0.75
  cooldown: 3d
validation:
  max_drawdown_pct: 25
