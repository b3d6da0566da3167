"""What the terminal makes of Snakemake's records, the steps' logs and the tables."""

import logging
from types import SimpleNamespace

import pytest

from rarecells.cli.terminal import Terminal
from rarecells.workflow.summary import describe, verdicts

STARTED = "12:00:00 train_model: Started on node1. Threads: 2.\n"
RULE = SimpleNamespace(name="train_model", log=["log"], docstring="Fit the mixture, and group its components.")


class Run:
    """Of one job."""

    def __init__(self, folder):
        self.terminal, self.log = Terminal(), folder / "flare/f/zoom/z/logs/train_model.log"
        self.log.parent.mkdir(parents=True)
        workflow = SimpleNamespace(rules=[RULE], get_rule=lambda _: RULE, non_local_exec=False)
        self.terminal.follow(workflow, lambda: "The findings.")
        self.tell("workflow_started")
        self.tell("run_info", stats={"train_model": 1, "all": 1, "total": 2})

    def tell(self, event, level=logging.INFO, **fields):
        self.terminal.hear(logging.makeLogRecord({"event": event, "levelno": level, **fields}))

    def attempt(self, text, *, fails=False, remark=None):
        self.tell("job_info", jobid=7, rule_name=RULE.name, log=[str(self.log)])
        self.log.write_text(STARTED + text)
        if fails:
            self.tell("error", logging.ERROR, msg="RuleException:\nCalledProcessError in file flare.smk")
            self.tell("job_error", logging.ERROR, jobid=7, rule_msg=remark)
        else:
            self.tell("job_finished", job_id=7)


@pytest.mark.parametrize(
    ("text", "remark", "last_words"),
    [
        (
            "12:00:01 train_model, rank 1: Error: a is bad.\n\tMend it.\nsrun: error\n",
            "FAILED",
            "a is bad.\n  Mend it.",
        ),
        ("bash: line 1: 99 Killed  python\n", None, "lack of memory. Give it more, or use fewer `--cores`."),
        ("", "Its status is TIMEOUT.", "without naming a cause.\n  Its status is TIMEOUT."),
        ("bash: mpirun: command not found\n", None, "Its log ends:\n  bash: mpirun: command not found"),
    ],
)
def test_the_cause_of_a_failure_comes_last(text, remark, last_words, tmp_path, capsys):
    (run := Run(tmp_path)).attempt(text, fails=True, remark=remark)
    assert run.terminal.conclude(has_succeeded=False) == 1
    findings, shown = capsys.readouterr()
    assert shown.endswith(f"{last_words}\n")
    assert f'FLARE f, zoom z failed at "Fit the mixture". Its log is {run.log}\n' in shown
    assert "CalledProcessError" not in shown + findings


def test_a_job_that_succeeds_on_a_second_try_is_no_error_and_warns_once(tmp_path, capsys):
    run, warning = Run(tmp_path), "12:00:01 train_model: Warning: Look at b.\n"
    run.attempt(warning, fails=True)
    run.attempt(warning)
    assert run.terminal.conclude(has_succeeded=True) == 0
    findings, shown = capsys.readouterr()
    assert "1/1  FLARE f, zoom z: Fit the mixture (trying again)\n" in shown
    assert (shown.count("Warning: FLARE f, zoom z: Look at b.\n"), shown.count("Error")) == (1, 0)
    assert findings == "\nThe findings.\n"


def test_a_job_that_ctrl_c_ends_has_not_failed(tmp_path, capsys):
    (run := Run(tmp_path)).terminal.is_interrupted = True
    run.attempt("KeyboardInterrupt\n", fails=True)
    assert run.terminal.conclude(has_succeeded=False) == 130
    shown = capsys.readouterr().err
    assert shown.endswith("Stopped after 0 of 1 steps. Run the same command to go on from there.\n")
    assert "failed" not in shown


@pytest.mark.parametrize(("change", "share", "words"), [("3.68", "0.1", "13-fold more"), ("-9", "0", "less")])
def test_a_change_is_a_fold_unless_one_side_has_no_events(change, share, words):
    row = {"population": "P1", "n_events": "1200", "fraction": "0.00651", "signature": "CD69+", "flags": "one-sample"}
    contrast = {"population": "P1", "condition": "ill", "reference": "well", "q_value": "0.01"}
    contrast |= {"log2_fold_change": change, "fraction_condition": share, "fraction_reference": "0.01"}
    assert describe(row | {"evidence": "apart,changed"}, [contrast]) == (
        f"P1: 1,200 events (0.65%), marked by CD69+. It is {words} frequent in ill than in well. "
        "It is flagged one-sample."
    )
    trend = describe(row | {"evidence": "changed"}, [contrast | {"condition": "dose", "reference": ""}])
    assert f"It {'falls' if words == 'less' else 'rises'} with dose." in trend


def test_a_sample_with_no_verdict_is_not_called_clear():
    blank = {"population": "", "n_events": "0", "fraction": "0", "limit_of_detection": "0.0002", "note": ""}
    blank |= {"kind": ""}
    grown = {"kind": "expanded", "population": "P2", "n_events": "900", "fraction": "0.9"}
    rows = [
        blank | {"sample": "well", "detected": "false", "note": "few controls"},
        blank | grown | {"sample": "well", "detected": "false"},
        blank | {"sample": "tiny", "detected": "", "note": "too few events"},
        blank | {"sample": "ill", "detected": "true", "population": "N1", "n_events": "60", "fraction": "0.001"},
    ]
    assert verdicts(rows) == [
        "Test sample ill holds what the controls lack: N1 with 60 events (0.1%).",
        "Test sample tiny has no verdict: too few events.",
        "No new population was detected in test sample well. The limit of detection is 0.02%.",
        "Caution: well has far more of a normal population than any control: P2, with 900 events (90%).",
        "Caution: few controls.",
    ]
