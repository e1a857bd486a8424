"""From feature rows to names: the metric, the templates and the threshold."""
