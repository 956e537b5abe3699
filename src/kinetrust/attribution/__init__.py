"""What does the model rely on, and is that explanation true?"""
