"""The only package that imports Airflow. Importing the package itself does not."""
