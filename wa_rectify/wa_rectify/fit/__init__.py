"""Measuring lenses from pictures: the evidence, and the solver that weighs it."""
