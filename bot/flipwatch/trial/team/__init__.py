"""Teams: ordered roles in one sandbox, with gates between them."""
