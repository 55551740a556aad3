"""`draft`, which creates, completes and prunes sidecars."""
