"""Structure"""
