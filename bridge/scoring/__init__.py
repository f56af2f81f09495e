"""An observation becomes a verdict: hard checks, then the judge."""
