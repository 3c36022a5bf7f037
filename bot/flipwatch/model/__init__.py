"""The project's words as types. Nothing here reads or writes anything."""
