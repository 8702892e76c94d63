"""Where refits and simulations run. No result depends on the choice."""
