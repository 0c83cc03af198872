name: Magpie
decider: {type: llm}
sleeves:
  - name: swing
    share: 1
    every: 6h
    horizon: 3d
    mandate: Catch moves that play out in 1 to 3 days. Leave when the reason for buying has gone.
  - name: fortnight
    share: 1
    every: day
    at: "06:00"
    horizon: 10d
    mandate: Ride trends that last 1 to 2 weeks, and sit through the noise of a single day.
  - name: quarter
    share: 1
    every: monday
    at: "06:00"
    horizon: 90d
    model: deep
    mandate: Hold positions for weeks and up to 3 months. Trade rarely, on the larger trend.
  - name: vault
    share: 0
    every: month
    at: "06:00"
    horizon: 365d
    model: deep
    mandate: >-
      Keep the other sleeves' profits for a year or more. Build lasting positions, and sell only
      if the long-term case has broken.
skim: 0.5
orders: maker_then_market
feeds: [fear_greed, depth, funding]
