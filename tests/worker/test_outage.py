"""The broker away at start-up, killed under a worker, and gone for good."""

import signal
from contextlib import ExitStack
from urllib.error import HTTPError

from streamrec.broker.local import LocalBroker
from streamrec.system import free_port
from support.faults import LEAN, plays, settled
from support.live import Site, run


def status(worker, path):
    try:
        worker.get(path)
    except HTTPError as error:
        return error.code
    return 200


def test_a_worker_outlasts_its_broker(tmp_path):
    port = free_port()
    with ExitStack() as brokers, Site(f"127.0.0.1:{port}", "outage.", tmp_path) as site:
        worker = site.worker(ready=False, **LEAN)
        result = run("recommend", "ana", *site.options)
        assert result.returncode == 1
        assert f"no Kafka broker answers at {site.broker}" in result.stderr
        worker.wait(lambda: "waiting for the broker" in worker.log)
        assert [status(worker, path) for path in ("/health", "/ready", "/stats")] == [200, 503, 503]

        kafka = brokers.enter_context(LocalBroker(port, tmp_path))
        worker.wait(lambda: worker.get("/ready"))
        site.send("plays", *plays(0, 1000))
        # Its reply falls due while the broker is away.
        held = {"id": "held", "after": ["never"], "wait_ms": 3000, "timeout_ms": 1e6}
        site.send("requests", held, {"id": "next"}, partition=0)
        site.reply("next")
        kafka.process.send_signal(signal.SIGKILL)
        brokers.close()
        worker.wait(lambda: status(worker, "/health") == 503)
        assert status(worker, "/ready") == 503

        brokers.enter_context(LocalBroker(port, tmp_path))
        site.send("plays", *plays(1000, 2000), producer=site.producer(enable_idempotence=True))
        settled(worker, 2000)
        assert site.reply("held")["status"] == "degraded"
        assert site.ask(user="u1", profile=True, timeout_ms=1e6)["profile"]["plays"] == 200
        worker.wait(lambda: "the broker is back" in worker.log and worker.get("/ready"))
        assert len(worker.log.splitlines()) < 10

        site.send("requests", held | {"id": "stuck"})
        brokers.close()
        assert worker.stop() == 0
        assert list(worker.folder.glob("snapshots/*.snapshot"))
