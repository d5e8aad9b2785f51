"""How an array of any type lies under a shared name. docs/sharing.md describes it."""
