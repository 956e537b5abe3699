"""Does the model work on a new person?"""
