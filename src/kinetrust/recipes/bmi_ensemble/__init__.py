"""The BMI ensemble study."""
