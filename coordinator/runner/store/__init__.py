"""Run history: states and XComs in SQLite, and logs in files beside it."""
