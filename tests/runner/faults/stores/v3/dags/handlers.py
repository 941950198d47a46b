import os

from handler_sdk import mask_secret, task_handler


@task_handler
def login() -> str:
    ticket = "made-up" + "-ticket"
    mask_secret(ticket)
    return ticket


@task_handler
def use(ticket: str) -> None:
    if os.environ.get("IS_CLOSED"):
        raise ConnectionError("the shop is closed")
    print("using", ticket)


@task_handler
def charge() -> str:
    return "charged"
