"""Moving scenes, the sensor that watches them, and its noise."""
