BASH = "airflow.providers.standard.operators.bash.BashOperator"


def test_only_marked_values_are_rendered(project):
    project.write("dags/script.sh", "echo '{{ ds }}'")
    project.dag(f"""
        schedule:
          uses: airflow.sdk.DeltaDataIntervalTimetable
          with: {{delta: 6h}}
        tasks:
          - {{id: plain, uses: {BASH}, with: {{bash_command: "echo '{{{{ ds }}}}'"}}}}
          - {{id: file, uses: {BASH}, with: {{bash_command: {{$f: script.sh}}}}}}
          - {{id: rendered, uses: {BASH}, with: {{bash_command: {{$t: {{$f: script.sh}}}}}}}}
          - id: mixed
            uses: {BASH}
            with:
              bash_command: echo "$A $B"
              env: {{A: "{{{{ ds }}}}", B: {{$t: "{{{{ data_interval_start.hour }}}}"}}}}
          - id: typed
            uses: airflow.providers.standard.sensors.time_delta.WaitSensor
            with: {{time_to_wait: PT0S}}
    """)

    result = project.json("run", "d", "--logical-date", "2026-02-03T08:00:00Z")

    assert result.status == 0, result.stdout
    assert result.values == {
        "plain": "{{ ds }}",
        "file": "{{ ds }}",
        "rendered": "2026-02-03",
        "mixed": "{{ ds }} 2",
        "typed": None,
    }


def test_each_bad_operator_is_reported_at_its_line(project):
    project.write("dags/mine.py", "import absent_module")
    project.write("dags/.airflowignore", "mine.py")
    project.dag(f"""
        tasks:
          - {{id: a, uses: {BASH[:-1]}}}
          - {{id: b, uses: {BASH}, with: {{bash_comand: ls}}}}
          - {{id: c, uses: {BASH}}}
          - {{id: e, uses: {BASH}, with: {{bash_command: ls, output_encoding: {{$x: a}}}}}}
          - {{id: f, uses: os.getcwd}}
          - {{id: g, uses: mine.Operator}}
          - {{id: h, uses: nothing}}
    """)

    result = project.json("check")

    words = [
        "`BashOperator`?",
        "`bash_command`?",
        "bash_command",
        "templated",
        "not an operator",
        "absent_module",
        "nothing",
    ]
    assert [(d["code"], d["line"]) for d in result.diagnostics] == [("invalid-operator", n) for n in range(4, 11)]
    for diagnostic, word in zip(result.diagnostics, words, strict=True):
        assert word in f"{diagnostic['message']} {diagnostic['hint']}"


def test_an_edit_during_a_run_does_not_reach_its_operators(project):
    project.write("dags/second.sh", "echo from the file")
    project.dag("""
        tasks:
          - id: edit
            uses: airflow.providers.standard.operators.bash.BashOperator
            with: {bash_command: "sed -i 's/as [w]ritten/edited/; s/the [f]ile/an edit/' dags/*", cwd: .}
          - id: inline
            needs: [edit]
            uses: airflow.providers.standard.operators.bash.BashOperator
            with: {bash_command: echo as written}
          - id: included
            needs: [edit]
            uses: airflow.providers.standard.operators.bash.BashOperator
            with: {bash_command: {$f: second.sh}}
    """)

    values = project.json("run", "d", "--isolation", "spawn").values

    assert (project.root / "dags/second.sh").read_text() == "echo from an edit"
    assert (values["inline"], values["included"]) == ("as written", "from the file")
