"""The adapters for venues. `catalog` lists them, so that a backtest need not import them all."""
