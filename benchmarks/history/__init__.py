"""The history's benchmarks: `grouping` is a section of docs/accuracy.md, the others of docs/performance.md."""
