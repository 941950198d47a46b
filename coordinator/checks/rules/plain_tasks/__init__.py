"""Plain tasks"""
