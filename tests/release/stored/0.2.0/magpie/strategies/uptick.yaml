decider: {type: uptick, timeframe: 1h}
orders: market
sleeves: [{name: all, every: day, at: '07:00', horizon: 1d}]
