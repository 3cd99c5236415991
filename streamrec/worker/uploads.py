"""What the audio agent does with an upload: analyse it once, for every worker."""

import asyncio

from streamrec.audio.pool import AnalysisPool
from streamrec.kafka.records import Record
from streamrec.messages.analyses import FORMAT, Analysis
from streamrec.messages.decoding import BadMessage, Decoder
from streamrec.messages.events import Audio
from streamrec.messages.values import epoch_seconds
from streamrec.state.state import DAY

RECORD_OVERHEAD = 1.4  # base64, and some room for the rest


async def analyse_record(pool: AnalysisPool, record: Record) -> Analysis:
    """Return the analysis of a record of `audio`. A bad one's has an `error`, to be counted."""
    upload = record.timestamp, record.partition, record.offset
    try:
        event = await asyncio.to_thread(Decoder(Audio).decode, record.value)
    except BadMessage as bad:
        return Analysis(format=FORMAT, upload=upload, id=bad.readable("id"), error=bad.reason)
    sent = record.timestamp / 1000
    event.time = sent if event.time is None else event.time
    if not 0 <= epoch_seconds(event.time) <= sent + DAY:
        error = "`time` is before 1970, or more than a day ahead"
        return Analysis(format=FORMAT, upload=upload, id=event.id, error=error)
    analysis = await asyncio.wrap_future(pool.analyse_upload(event, upload))
    if RECORD_OVERHEAD * sum(map(len, analysis.results.values())) > pool.settings.max_record_bytes:
        analysis.results, analysis.error = {}, "`audio`: its analysis is larger than `max_audio_mb`"
    return analysis
