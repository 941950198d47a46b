"""Time"""
