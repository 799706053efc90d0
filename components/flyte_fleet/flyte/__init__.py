"""Flyte's own rules, by version: its charts, how it reads config, its SDKs, and the pod that it builds."""
