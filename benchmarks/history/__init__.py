"""The figures of docs/history.md. Run each module on its own, as `python -m benchmarks.history.grouping`."""
