"""From trials to a verdict. Nothing here reads or writes anything."""
