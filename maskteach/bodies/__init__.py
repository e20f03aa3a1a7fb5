"""Bodies with joints and feet: reading one from MuJoCo, driving it by target angles, and judging its gait."""
