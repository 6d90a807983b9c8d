"""Commands that measure this project, beside its peers where it has any. See docs/performance.md."""
