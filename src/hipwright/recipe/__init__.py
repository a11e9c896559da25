"""Recipes and their plans. This package needs the `build` extra."""
