"""The bundle adjustment: its parameters, and each kind of residual."""
