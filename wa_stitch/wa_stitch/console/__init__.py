"""The operator's console: a web page with previews, health, buttons and past calibrations."""
