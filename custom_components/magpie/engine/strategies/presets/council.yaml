name: Council
decider: {type: council}
pairs: [BTC]
sleeves:
  - name: council
    every: day
    at: "00:05"
    time_zone: UTC
    horizon: 3d
    mandate: Hold the coin while the evidence for the next days favours it, and cash otherwise.
skim: 0
feeds: [fear_greed, depth, funding, coindesk, cointelegraph, decrypt, onchain, macro]
agents:
  - name: technical
    prompt: prompts/technical.txt
    weight: 0.40
    feeds: [depth, funding]
  - name: sentiment
    prompt: prompts/sentiment.txt
    weight: 0.25
    feeds: [fear_greed, funding, coindesk, cointelegraph, decrypt]
  - name: fundamental
    prompt: prompts/fundamental.txt
    weight: 0.35
    feeds: [onchain, macro]
  - name: risk
    prompt: prompts/risk.txt
    is_veto: true
    feeds: [fear_greed, depth, funding, macro, coindesk, cointelegraph, decrypt]
scoring: {confidence_floor: 30, trade_threshold: 0.25}
deliberation: {enabled: false, prompt: prompts/deliberation.txt}
risk:
  stop_loss: {type: atr_multiple, value: 2}
  take_profit: {type: atr_multiple, value: 3}
  max_position_pct: 20
  cooldown: 6h
