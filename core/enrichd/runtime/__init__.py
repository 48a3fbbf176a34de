"""Runs workers: a supervisor pulls tasks and commits outcomes, and user code runs only in its children.

The supervisor's modules import neither pydantic nor the SDK, which keeps an idle pod small.
"""
