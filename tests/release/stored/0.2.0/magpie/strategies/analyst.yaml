extends: analyst
orders: market
sleeves: [{name: all, every: day, at: '07:00', horizon: 1d}]
feeds: []
decider: {volume_floor_usd: 100000}