name: Watcher
decider: {type: watcher, reflect_every: 1h}
sleeves:
  - name: watch
    every: 30s
    horizon: 2m
    mandate: Catch moves that play out in minutes. Most of the time there is none.
skim: 0
orders: market
feeds: []
observe_only: true
