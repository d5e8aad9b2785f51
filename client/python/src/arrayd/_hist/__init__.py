"""`Hist`, which needs the hist package."""
