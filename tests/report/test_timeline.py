from hypothesis import given
from hypothesis import strategies as st

from tests.record_builder import RecordBuilder
from tests.report.records import write_recovery
from windthrow.record.reader import Record
from windthrow.tools.report import timeline

TIMESTAMPS = st.integers(0, 10**6).map(lambda milliseconds: milliseconds / 1000)


def load_timeline(directory):
    return timeline.build_timeline(Record(directory).history)


@given(st.sets(TIMESTAMPS, min_size=1), st.sets(TIMESTAMPS), st.lists(TIMESTAMPS))
def test_scale_is_monotonic_and_bounded(times, round_times, queries):
    positions = list(map(timeline.Scale(times, round_times), sorted(queries)))
    assert positions == sorted(positions)
    assert all(timeline.LEFT <= position <= timeline.RIGHT for position in positions)


def test_job_lane_has_each_run_and_retry_delay(tmp_path):
    RecordBuilder(tmp_path).add_training().retry_job(None).add_training().exit_job()
    chart = load_timeline(tmp_path)
    first_run, second_run, wait = chart.job.spans
    assert (first_run.x < wait.x < second_run.x, wait.text) == (True, "5.0s to run it again")
    assert [end.detail for end in chart.job.ends] == ["lost with its node", "exit status 0"]
    assert [span.kind for span in chart.lanes[0].spans if span.kind != "idle"] == ["round"] * 30 + ["redone"] * 30


def test_rank_lane_has_rounds_restart_and_redone_rounds(tmp_path):
    chart = load_timeline(write_recovery(tmp_path))
    assert [lane.name for lane in chart.lanes] == ["rank 0", "rank 1"]
    for lane in chart.lanes:
        kinds = [span.kind for span in lane.spans if span.kind != "idle"]
        assert kinds == ["round"] * 10 + ["restart"] + ["redone"] * 5 + ["round"] * 20
        assert [end.text for end in lane.ends] == ["✕", "✓"]
        assert lane.spans[9].x < chart.faults[0][0].x < lane.ends[0].x


def test_long_training_is_aggregated_into_blocks(tmp_path):
    RecordBuilder(tmp_path).add_training(planned=1000, world=1).exit_job()
    blocks = [span.text for span in load_timeline(tmp_path).lanes[0].spans if span.kind == "round"]
    assert (len(blocks), blocks[0], blocks[-1]) == (50, "rounds 0 to 19", "rounds 980 to 999")


def test_concurrent_trainings_use_separate_lanes_and_show_hang(tmp_path):
    builder = RecordBuilder(tmp_path)
    builder.add_rounds(builder.start_attempt(world=1) + builder.start_attempt(world=1, params="b"), 3).add_event(
        "stall", after=30, seconds=30, window=30
    )
    assert [lane.spans[-1].text for lane in load_timeline(tmp_path).lanes] == ["stuck in round 3 for 30s"] * 2


def test_each_fold_keeps_its_caption(tmp_path):
    builder = RecordBuilder(tmp_path)
    for fold in range(10):
        builder.add_training(planned=200, params=str(fold), world=1)
    builder.exit_job()
    [lane] = load_timeline(tmp_path).lanes
    assert [caption.text for caption in lane.fit_captions(900)] == [f"#{number}: 0-199" for number in range(1, 11)]
    assert min(span.width for span in lane.spans if span.kind == "round") > 3
