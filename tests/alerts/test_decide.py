"""What is posted, where and when, as a function of state and time."""

import msgspec
import pytest
from msgspec.structs import replace

from whyqueued.config.alerts import AlertsConfig
from whyqueued.model.causes import Cause, Verdict
from whyqueued.model.records import Ref
from whyqueued.services.alerts.decide import decide
from whyqueued.services.alerts.episodes import begin
from whyqueued.services.alerts.records import (
    Ending,
    ExpiringOrder,
    Reason,
    Sighting,
    Snooze,
    State,
    Subscription,
    Wait,
    Workload,
)

T0 = 1_800_000_000
MINUTE, HOUR, DAY = 60, 3600, 86400
FULL = Reason(Cause.CAPACITY_FULL, Verdict.WAIT, "pool-a")
BROKEN = Reason(Cause.NODES_UNAVAILABLE, Verdict.NEEDS_ADMIN, "gpu-03")
TOO_BIG = Reason(Cause.LARGER_THAN_ANY_NODE, Verdict.CHANGE_JOB, "user-a", never=True)
TEAM = {"channel": "CTEAM"}
ON_CALL = {"channel": "CONCALL", "mention": "SONCALL"}


def wait(name="train", reason=FULL, since=T0 - HOUR, namespace="team-a", cluster="east", **more):
    workload = Workload(cluster, Ref("Job", namespace, name, "batch"), uid=f"uid-{name}")
    return Wait(workload=workload, since=since, reason=reason, **{"owner": "user-a"} | more)


def apart(count, **more):
    return [wait(f"job-{n}", replace(FULL, shared=f"pool-{n}"), **more) for n in range(count)]


class Bot:
    """Runs `decide`, and marks what it planned as delivered."""

    def __init__(self, *rules, new=False, **settings):
        self.config = msgspec.convert({"rules": rules or [TEAM], **settings}, AlertsConfig)
        self.state = State()
        self.now = T0 - DAY
        self.blind = set()
        self.sent = []
        self.edits = 0
        self.sweep(after=0, clusters=() if new else ("east",))
        self.now = T0

    def may_see(self, destination, workload):
        return (destination.id, workload.ref.namespace) not in self.blind

    def user_of(self, owner):
        return {"user-a": "UA", "user-b": "UB"}.get(owner)

    def sweep(self, *waits, after=30, ended=None, orders=(), deliver=True, clusters=("east",)):
        self.now += after
        seen = Sighting(
            clusters=frozenset(clusters),
            waits={each.workload: each for each in waits},
            endings=ended or {},
            expiring=orders,
        )
        self.state = decide(self.state, seen, self.config, self, self.now)
        before = len(self.sent)
        for post in list(self.state.posts.values()) if deliver else ():
            revision = self.state.revision(post)
            if post.ts is None:
                self.sent.append(post)
            self.edits += bool(post.ts) and post.shown != revision
            ts = "1.0" if post.ts is None else post.ts
            self.state.posts[post.id] = replace(post, sent_at=self.now, ts=ts, shown=revision)
        return [(post.to.id, post.kind, len(post.episodes)) for post in self.sent[before:]]

    def end(self, job):
        ended = {job.workload: Ending("started")}
        return self.sweep(ended=ended) + self.sweep(ended=ended)

    def subscribe(self, user, job):
        subscription = Subscription(user, begin(job))
        self.state.subscriptions[subscription.id] = subscription

    @property
    def outcomes(self):
        return [episode.outcome for episode in self.state.episodes.values()]


def test_a_wait_is_posted_once_it_passes_the_threshold_and_never_again():
    bot, job = Bot(TEAM | {"after": "20m"}), wait(since=T0)

    assert bot.sweep(job, after=20 * MINUTE - 1) == []
    assert bot.sweep(job, after=1) == [("CTEAM", "waiting", 1)]
    assert bot.sweep(job, after=30 * DAY) == []
    assert bot.edits == 0


RULES = {
    "namespace": ({"namespaces": ["team-*"]}, {"namespaces": ["team-b"]}),
    "queue": ({"queues": ["x", "Research"]}, {"queues": ["x"]}),
    "pool": ({"pools": ["h100"]}, {"pools": ["a100"]}),
    "cluster": ({"clusters": ["east"]}, {"clusters": ["west"]}),
    "label": ({"labels": {"tier": "*"}}, {"labels": {"tier": "gold", "other": "*"}}),
    "all together": ({"pools": ["h100"], "queues": ["*"]}, {"pools": ["h100"], "queues": ["x"]}),
}


@pytest.mark.parametrize(("matching", "other"), RULES.values(), ids=RULES)
def test_the_first_matching_rule_decides(matching, other):
    bot = Bot(other | {"channel": "COTHER"}, matching | TEAM, {"channel": "CREST"})

    sent = bot.sweep(wait(queue="research", pool="h100", labels={"tier": "gold"}))

    assert sent == [("CTEAM", "waiting", 1)]


@pytest.mark.parametrize(
    ("rule", "reason", "expected"),
    [
        (TEAM, FULL, {"CTEAM": ()}),
        ({"owner": True}, FULL, {"UA": ()}),
        (TEAM | {"owner": True}, TOO_BIG, {"CTEAM": (), "UA": ()}),
        (TEAM, TOO_BIG, {"CTEAM": ("UA",)}),
        (TEAM, BROKEN, {"CTEAM": (), "CONCALL": ("SONCALL",)}),
        (TEAM | {"namespaces": ["other"]}, BROKEN, {"CONCALL": ("SONCALL",)}),
        ({"mute": True}, BROKEN, {}),
    ],
)
def test_only_whoever_must_act_is_mentioned(rule, reason, expected):
    bot = Bot(rule, on_call=ON_CALL)

    bot.sweep(wait(reason=reason))

    assert {post.to.id: tuple(who for _, who in post.mentions) for post in bot.sent} == expected


def test_work_that_can_never_start_is_reported_early():
    bot = Bot(TEAM | {"after": "4h"})
    jobs = wait("huge", TOO_BIG, since=T0), wait("usual", since=T0)

    assert bot.sweep(*jobs, after=4 * MINUTE) == []
    assert bot.sweep(*jobs, after=MINUTE) == [("CTEAM", "waiting", 1)]


def test_a_passing_fault_edits_the_post_and_only_a_lasting_one_reaches_on_call():
    bot = Bot(on_call=ON_CALL)
    bot.sweep(wait())

    assert bot.sweep(wait(reason=BROKEN)) == []
    assert bot.edits == 1
    assert bot.sweep(wait(reason=BROKEN), after=5 * MINUTE) == [("CONCALL", "waiting", 1)]


def test_a_destination_hears_only_of_what_it_may_see():
    bot = Bot(TEAM | {"owner": True})
    bot.blind = {("CTEAM", "team-b"), ("UA", "team-b")}

    sent = bot.sweep(wait("ours"), wait("theirs", namespace="team-b"))

    assert sent == [("CTEAM", "waiting", 1), ("UA", "waiting", 1)]


def test_jobs_with_one_cause_share_a_message_even_when_they_come_later():
    bot, jobs = Bot(), [wait(f"job-{n}", BROKEN) for n in range(11)]

    assert sorted(bot.sweep(*jobs[:7], wait())) == [
        ("CTEAM", "waiting", 1),
        ("CTEAM", "waiting", 7),
    ]
    assert bot.sweep(*jobs) == []
    assert sorted(len(post.episodes) for post in bot.state.posts.values()) == [1, 11]
    assert bot.sweep(*jobs, wait("next-day", BROKEN), after=DAY) == [("CTEAM", "waiting", 1)]


@pytest.mark.parametrize("count", [2, 1000])
def test_a_first_deployment_posts_one_digest_and_no_direct_messages(count):
    bot, jobs = Bot(TEAM | {"owner": True}, new=True), apart(count)

    assert bot.sweep(*jobs) == [("CTEAM", "digest", count)]
    assert bot.sweep(*jobs) == []
    assert len(bot.sweep(*jobs, wait())) == 2


def test_rules_that_are_added_later_meet_their_backlog_as_a_first_deployment_does():
    bot, jobs = Bot({"mute": True}), apart(3)
    bot.sweep(*jobs)

    bot.config = Bot(TEAM | {"owner": True}).config

    assert bot.sweep(*jobs) + bot.sweep(*jobs) == [("CTEAM", "digest", 3)]


def test_a_backlog_stays_one_digest_if_slack_was_down_at_the_first_sweep():
    bot, jobs = Bot(TEAM | {"owner": True}, new=True), apart(3)
    bot.blind = {("CTEAM", "team-a"), ("UA", "team-a")}
    bot.sweep(*jobs)

    bot.blind = set()

    assert bot.sweep(*jobs) == [("CTEAM", "digest", 3)]


def test_without_a_channel_each_owner_gets_one_digest():
    bot = Bot({"owner": True}, new=True)

    sent = bot.sweep(*apart(40), wait(owner="user-b"), wait("stray", owner="unknown"))

    assert sorted(sent) == [("UA", "digest", 40), ("UB", "waiting", 1)]


def test_a_cluster_that_was_down_at_first_still_gets_its_digest():
    bot = Bot(new=True)
    bot.sweep()

    sent = bot.sweep(*apart(3, cluster="west"), clusters=("east", "west"))

    assert sent == [("CTEAM", "digest", 3)]


@pytest.mark.parametrize(("count", "messages"), [(5, 5), (6, 1)])
def test_a_burst_becomes_a_digest(count, messages):
    assert len(Bot().sweep(*apart(count))) == messages


def test_what_piles_up_while_slack_is_down_is_one_digest_of_what_still_waits():
    bot, jobs = Bot(), apart(20)
    for count in range(1, 21):
        bot.sweep(*jobs[:count], deliver=False)

    assert bot.sweep(*jobs) == [("CTEAM", "digest", 20)]


def test_a_job_that_starts_before_its_post_is_sent_is_not_posted():
    bot = Bot()
    bot.sweep(wait(), deliver=False)

    assert bot.end(wait()) == []


def test_starting_edits_the_post_and_fixes_the_total_wait():
    bot = Bot()
    bot.sweep(wait())

    assert bot.end(wait()) == []

    (episode,) = bot.state.episodes.values()
    assert (episode.outcome, bot.edits) == ("started", 1)
    assert episode.waited == HOUR + 60


def test_time_that_the_bot_was_down_is_not_counted_as_waiting():
    bot = Bot()
    bot.sweep(wait())

    bot.sweep(ended={wait().workload: Ending("started", T0 + HOUR)}, after=DAY)

    assert [episode.waited for episode in bot.state.episodes.values()] == [2 * HOUR]


def test_two_replicas_glimpsing_an_ending_at_once_do_not_confirm_it():
    bot = Bot()
    bot.sweep(wait())

    for _ in range(2):
        bot.sweep(ended={wait().workload: Ending("deleted")}, after=1)

    assert bot.outcomes == [None]


def test_one_glimpse_of_an_ending_is_not_believed():
    bot = Bot()
    bot.sweep(wait())

    for _ in range(2):
        bot.sweep(ended={wait().workload: Ending("deleted")})
        bot.sweep(wait())

    assert (bot.outcomes, bot.edits) == ([None], 0)


def test_nothing_is_concluded_about_a_cluster_that_is_not_seen():
    bot = Bot()
    bot.sweep(wait())

    for _ in range(3):
        bot.sweep(after=HOUR, clusters=())

    assert (bot.outcomes, bot.edits) == ([None], 0)


def test_waiting_again_soon_reopens_the_post_and_much_later_is_a_new_episode():
    bot = Bot()
    bot.sweep(wait())
    bot.end(wait())

    assert bot.sweep(wait(), after=MINUTE) == []
    assert bot.outcomes == [None]
    bot.end(wait())
    assert bot.sweep(wait(), after=DAY) == []
    assert bot.sweep(wait(), after=30 * MINUTE) == [("CTEAM", "waiting", 1)]


def test_a_subscriber_is_told_once_even_of_work_that_no_sweep_saw_waiting():
    bot = Bot({"mute": True})
    bot.subscribe("UB", wait())
    bot.subscribe("UB", wait())

    assert bot.end(wait()) == [("UB", "ended", 1)]
    assert bot.end(wait()) == []


def test_an_undelivered_notice_is_kept():
    bot = Bot({"mute": True})
    bot.subscribe("UB", wait())
    for _ in range(4):
        bot.sweep(ended={wait().workload: Ending("started")}, after=HOUR, deliver=False)

    assert bot.sweep() == [("UB", "ended", 1)]


def test_subscribing_to_a_second_wait_is_not_answered_with_the_first():
    bot = Bot({"mute": True})
    bot.sweep(wait())
    bot.end(wait())
    again = wait(since=bot.now + 5)
    bot.subscribe("UB", again)

    assert bot.sweep(again) == []
    assert bot.end(again) == [("UB", "ended", 1)]


def test_a_snooze_holds_back_new_posts_then_reminds_once():
    bot, job = Bot(on_call=ON_CALL), wait(reason=BROKEN)
    bot.sweep(wait())
    bot.state.snoozes[bot.sent[0].id] = Snooze("UB", bot.now + 4 * HOUR)

    assert bot.sweep(job) + bot.sweep(job, after=3 * HOUR) == []
    assert bot.sweep(job, after=HOUR) == [("UB", "reminder", 1), ("CONCALL", "waiting", 1)]
    assert bot.sweep(job, after=DAY) == []


def test_an_order_is_announced_once_and_again_only_after_renewal():
    bot = Bot(TEAM | {"pools": ["h100"]}, {"channel": "CREST"}, on_call=ON_CALL)
    order = ExpiringOrder("h100", "order-1", 64, T0 + 5 * DAY)

    assert sorted(bot.sweep(orders=(order,))) == [("CONCALL", "orders", 0), ("CTEAM", "orders", 0)]
    assert bot.sweep(orders=(order,), after=4 * DAY) == []
    renewed = replace(order, expires=T0 + 35 * DAY)
    assert len(bot.sweep(orders=(renewed,), after=25 * DAY)) == 2


def test_nothing_is_remembered_once_it_is_over():
    bot = Bot(TEAM | {"owner": True})
    bot.subscribe("UB", wait())
    bot.sweep(wait(), orders=(ExpiringOrder("h100", "order-1", 8, T0 + HOUR),))
    bot.state.acknowledged[bot.sent[0].id] = "UA"
    bot.end(wait())

    bot.sweep(after=2 * HOUR)

    assert bot.state == State(clusters=bot.state.clusters, rules=bot.state.rules)


def test_a_cluster_that_stays_away_is_forgotten_after_a_week_and_nothing_is_announced():
    bot = Bot()
    bot.subscribe("UB", wait())
    bot.sweep(wait())

    bot.sweep(after=6 * DAY, clusters=())
    assert bot.state.episodes
    assert bot.sweep(after=2 * DAY, clusters=()) == []

    assert (bot.state, bot.edits) == (State(), 0)


def test_a_week_without_sweeps_forgets_no_cluster_that_is_there():
    bot = Bot()
    bot.sweep(wait())

    assert bot.sweep(wait(), after=8 * DAY) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rules": [{"channel": "#gpu"}]}, "channel ID such as"),
        ({"rules": [{"after": "1h"}]}, "needs a `channel`"),
        ({"rules": [TEAM | {"after": "soon"}]}, r"rules\[0\]\.after"),
        ({"on_call": TEAM | {"mention": "@gpu-ops"}}, "ID of a user group"),
        ({"interval": "0s"}, "longer than zero"),
    ],
)
def test_a_setting_that_could_not_work_is_refused(settings, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(settings, AlertsConfig)
