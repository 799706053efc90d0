"""Mistakes in Helm values that Flyte accepts without a word."""
