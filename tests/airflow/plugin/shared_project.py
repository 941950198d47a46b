"""The Dags and the hosts behind the cases of `test_same_as_local`."""

DAG = """
    import pathlib
    from datetime import UTC, date, datetime, timedelta
    import pendulum
    from airflow.sdk import DAG, task, task_group

    def note_error(context):
        instance = context["ti"]
        label = instance.task_id + (f"[{instance.map_index}]" if instance.map_index >= 0 else "")
        pathlib.Path(f"{label}.error").write_text(str(context["exception"]))

    def stub(function, **options):
        callbacks = {"on_failure_callback": note_error} if pathlib.Path("on_airflow").exists() else {}
        return task.stub(retries=1, retry_delay=timedelta(0), **callbacks, **options)(function)

    def echo(value): ...
    def length(value): ...
    def count(number, other=0): ...
    def send(value=0): ...
    def nothing(): ...
    def with_defaults(first: int, needed: int = 2, ignored: int = 3): ...
    def leak(password): ...

    def call(function, task_id, **options):
        return stub(function, task_id=task_id, **options)

    def plain(task_id, value):
        return task(lambda: value, task_id=task_id)()

    india = pendulum.parse("2026-03-01T12:00:00+05:30")

    with DAG("d", params={"api_key": "param-s3cret"}):
        call(echo, "large_argument")(call(echo, "large").expand(value=["x" * 900] * 3))
        call(echo, "deep_argument")(call(echo, "deep").expand(value=[[[[[[1]]]]]]))
        call(length, "accented_argument")(call(nothing, "accents")())

        word, words = call(nothing, "word")(), call(nothing, "words")()
        call(count, "positional")(word)
        call(count, "mapped").expand(number=words)
        call(count, "partial").partial(number=word).expand(other=[1])
        call(count, "listed").expand(number=[1, word], other=[1])
        call(count, "by_rows").expand_kwargs(call(nothing, "rows")())
        call(count, "written_rows").expand_kwargs([{"number": word}])

        @task_group
        def group(item):
            call(count, "inside")(item)

        group.expand(item=words)

        call(with_defaults, "defaults")(1)
        call(echo, "template")({"day": "{{ ds }}"})
        rich = {"pair": (1, 2), "set": {3}, "day": date(2026, 3, 1), "span": timedelta(seconds=90)}
        call(echo, "from_plain")(plain("rich", rich))
        moments = [india, pendulum.parse("2026-03-01T12:00:00-03:00"), datetime(2026, 3, 1, 12, tzinfo=UTC)]
        call(echo, "offsets")(plain("moments", moments))
        call(echo, "offset_in_record")(plain("event", {"at": india}))

        for name in "large_result deep_result deep_xcom large_xcom raises refuses untouched".split():
            call(nothing, name)()
        call(nothing, "python_extension")(), call(nothing, "other_extension")()
        call(nothing, "skips")() >> call(send, "after_skip")()
        task.skip_if(lambda context: True)(call(send, "skipped_if"))()
        task.run_if(lambda context: False)(call(send, "run_if"))()
        call(nothing, "hooked", pre_execute=lambda context: pathlib.Path("hook").write_text("after pre_execute"))()
        call(leak, "leaks")("literal-s3cret")

        sender = stub(send)
        sender(), sender()
        task_group(group_id="team")(lambda: sender())()
        call(send, "renamed")(), call(send, "exact")()
        call(nothing, "by_param", params={"task_handler": "send"})()
        call(echo, "mapped_by_param", params={"task_handler": "send"}).expand(value=[1])
"""

YAML_DAG = """
    tasks:
      - {id: yaml_send, run: {}}
      - {id: yaml_by_param, run: {}, params: {task_handler: send}}
      - {id: yaml_exact, run: {}, params: {task_handler: send}}
"""

HANDLERS = """
    import os, pathlib

    for name, result in {"accents": "é" * 900, "word": "one", "words": ["one"], "rows": [{"number": "one"}]}.items():
        task_handler(dag_id="d", task_id=name)((lambda result: lambda: result)(result))

    @task_handler
    def echo(value):
        return value

    @task_handler
    def length(value):
        return len(value)

    @task_handler
    def count(number: int, other: int = 0):
        return number

    @task_handler
    def with_defaults(first: int, needed: int, own: int = 4):
        return [first, needed, own]

    @task_handler
    def send(value=0):
        return "named"

    @task_handler
    def yaml_send():
        return "named by the id"

    @task_handler(dag_id="y", task_id="yaml_exact")
    @handler
    def exact():
        return "exact"

    @handler
    def large_result():
        return "x" * 3000

    @handler
    def deep_result():
        return [[[[[[1]]]]]]

    def push(value):
        try:
            get_current_context()["ti"].xcom_push("note", value)
        except Exception as error:
            return str(error)

    @handler
    def deep_xcom():
        return push([[[[[[1]]]]]])

    @handler
    def large_xcom():
        return "refused" if "max_value_bytes" in push("x" * 3000) else "accepted"

    @handler
    def raises():
        raise OSError("the service is down")

    @handler
    def refuses():
        raise FailTask("no retry can help")

    @handler
    def skips():
        raise SkipTask("nothing to do")

    @handler
    def hooked():
        return pathlib.Path("hook").read_text()

    @task_handler
    def leak(password):
        context = get_current_context()
        secrets = [password, context["params"]["api_key"], context["dag_run"].conf["token"], Variable.get("db_secret")]
        print("printed", *secrets)
        raise FailTask(" ".join(secrets))

    @handler
    def python_extension():
        import airflow.sdk

        airflow.sdk.Variable.set("by_python", "written")
        return Variable.get("by_python")

    @handler
    def untouched():
        return os.environ.get("SET_BY_ANOTHER_TEAM")
"""

OTHER_TEAM = """
    import os
    os.environ["SET_BY_ANOTHER_TEAM"] = "yes"

    @task_handler
    def theirs(): ...
"""

OTHER_HOST = """
    import json, os, sys
    from concurrent.futures import ThreadPoolExecutor
    import grpc
    from handler_sdk._protocol import host_pb2 as pb, host_pb2_grpc

    class Host(host_pb2_grpc.HostServicer):
        def Describe(self, request, context):
            handler = pb.Handler(dag_id="d", task_id="other_extension", location=pb.Location(file="host.txt"))
            return pb.DescribeResponse(protocol_version=1, language="other", handlers=[handler])

        def Execute(self, requests, context):
            next(requests)
            question = json.dumps({"type": "SetVariable", "key": "by_other", "value": "written"})
            yield pb.ExecuteResponse(request=pb.Request(id=1, extension=question.encode()))
            error = next(requests).reply.error
            yield pb.ExecuteResponse(outcome=pb.Outcome(success=pb.Success(value=json.dumps(error).encode())))

    server = grpc.server(ThreadPoolExecutor(2))
    host_pb2_grpc.add_HostServicer_to_server(Host(), server)
    server.add_insecure_port("unix:" + os.environ["TASK_COORDINATOR_SOCKET"])
    server.start()
    sys.stdin.read()
"""
