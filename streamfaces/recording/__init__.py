"""Recording a run, repeating it, and explaining its decisions."""
