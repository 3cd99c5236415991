"""The Prometheus files, through promtool."""

import subprocess
from pathlib import Path

import yaml

from support.live import need

FOLDER = Path(__file__).parents[2] / "deploy" / "prometheus"

# An hour of each series, in promtool's notation: start + step x minutes.
WELL = {
    'up{job="streamrec"}': "1+0x60",
    "streamrec_ready": "1+0x60",
    "streamrec_healthy": "1+0x60",
    "streamrec_lag_events": "20+0x60",
    'streamrec_reply_seconds_bucket{le="1.0"}': "0+1000x60",
    'streamrec_reply_seconds_bucket{le="2.5"}': "0+1001x60",
    'streamrec_reply_seconds_bucket{le="+Inf"}': "0+1001x60",
    'streamrec_replies_total{outcome="ok"}': "0+1000x60",
    'streamrec_replies_total{outcome="degraded"}': "0+1x60",
    'streamrec_plugin_ready{plugin="cf"}': "1+0x60",
    'streamrec_events_total{type="play"}': "0+1000x60",
    "streamrec_rejected_total": "0+1x60",
    'streamrec_snapshot_failures_total{store="local"}': "0+0x60",
    "streamrec_snapshot_age_seconds": "200+0x60",
}
ILL = {
    "StreamrecNoWorkerReady": {"streamrec_ready": "0+0x60"},
    "StreamrecWorkerDown": {"streamrec_healthy": "0+0x60"},
    "StreamrecFallingBehind": {"streamrec_lag_events": "0+10000x60"},
    "StreamrecSlowReplies": {'streamrec_reply_seconds_bucket{le="1.0"}': "0+900x60"},
    "StreamrecRepliesFailing": {'streamrec_replies_total{outcome="degraded"}': "0+100x60"},
    "StreamrecPluginOut": {'streamrec_plugin_ready{plugin="cf"}': "0+0x60"},
    "StreamrecRejecting": {"streamrec_rejected_total": "0+50x60"},
    "StreamrecSnapshotsFailing": {'streamrec_snapshot_failures_total{store="local"}': "0+1x60"},
    "StreamrecSnapshotOld": {"streamrec_snapshot_age_seconds": "1000+60x60"},
}


def promtool(*arguments):
    result = subprocess.run([need("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def case(series, firing):
    samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "55m", "exp_samples": samples}],
    }


def test_each_alert_fires_for_its_own_fault_alone(tmp_path):
    (group,) = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"]} == set(ILL)
    cases = [case(WELL, []), *(case(WELL | fault, [name]) for name, fault in ILL.items())]
    suite = {"rule_files": [str(FOLDER / "alerts.yml")], "tests": cases}
    (path := tmp_path / "suite.yml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", path)


def test_the_scrape_configuration_is_valid():
    promtool("check", "config", "--syntax-only", FOLDER / "prometheus.yml")
