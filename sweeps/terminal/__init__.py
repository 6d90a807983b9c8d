"""Showing a sweep as text: its plan, its progress and its result."""
