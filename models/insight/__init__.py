"""How good a model is, why, and what to try next. Each piece serves every task it fits."""
