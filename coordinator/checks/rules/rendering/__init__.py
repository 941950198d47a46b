"""Rendering"""
