"""Templates and bodies"""
