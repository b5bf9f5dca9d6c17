"""Building exported C, and running it on emulated microcontrollers."""
