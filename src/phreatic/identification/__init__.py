"""Which aquifer is this water from?"""
