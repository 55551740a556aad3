"""The first stage: finds the sidecars and checks them, offline."""
