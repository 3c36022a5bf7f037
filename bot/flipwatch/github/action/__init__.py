"""The three steps of action.yml: plan, run and publish."""
