"""How tables and containers are held in aspects, now and in earlier versions."""
