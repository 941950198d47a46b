"""Between Dags"""
