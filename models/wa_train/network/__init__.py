"""The correction network, one part a file. `corrector` puts them together."""
