"""Other task frameworks doing enrichd's durable work, each tuned as its own documentation advises."""
