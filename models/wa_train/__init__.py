"""Trains, prunes, evaluates and exports the correction network. Nothing imports this at run time."""
