import pytest

from whyqueued.config.load import load_config
from whyqueued.errors import UserError


@pytest.fixture
def load(tmp_path):
    def run(text):
        (tmp_path / "config.yaml").write_text(text)
        return load_config(tmp_path / "config.yaml")

    return run


def order(expires):
    return f"pools: [{{name: a, orders: [{{id: x, quantity: 8, expires: {expires}}}]}}]"


CLEAN = """
access: {mode: open}
slack: {transport: http}
order_warning: 1d12h
pools:
  - name: H100
    mode: dedicated
    selector: {Team: Vision}
    workload_types: [training]
    orders: [{id: Ord, quantity: 8, status: pending}]
"""
AS_TYPED = """
Access: {MODE: Open}
slack: {transport: HTTP}
orderWarning: 1D12H
alerts:
  # rules: []
pools:
  - name: H100
    mode: DEDICATED
    selector: {Team: Vision}
    workload-types: [Training]
    orders: [{ID: Ord, quantity: 8, status: Pending}]
"""


def test_keys_and_choices_take_any_letter_case_and_names_keep_theirs(load):
    config = load(AS_TYPED)

    assert config == load(CLEAN)
    assert (config.pools[0].name, config.pools[0].selector) == ("H100", {"Team": "Vision"})


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("30 Jun 2027", "2027-06-30"),
        ("'June 5th, 2027'", "2027-06-05"),
        ("5-JUN-2027", "2027-06-05"),
        ("30/06/2027", "2027-06-30"),
        ("6/30/2027", "2027-06-30"),
        ("30.6.2027", "2027-06-30"),
        ("6/6/2027", "2027-06-06"),
        ("2027/6/5", "2027-06-05"),
        ("20270605", "2027-06-05"),
        ("30 Jun 2027 00:00", "2027-06-30T00:00:00Z"),
        ("30 jun 2027 5pm utc", "2027-06-30T17:00:00Z"),
        ("30 Jun 2027 17:00 UTC+2", "2027-06-30T15:00:00Z"),
    ],
)
def test_an_unambiguous_date_is_taken(load, written, meant):
    def expires(text):
        return load(order(text)).pools[0].orders[0].expires_at

    assert expires(written) == expires(meant)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (order("05/06/2027"), r"could be 06 May 2027 or 05 Jun 2027.*pools\[0\].orders\[0\]"),
        (order("30/06/27"), "could be"),
        (order("June 2027"), "needs a day, a month and a year"),
        (order("30 June"), "needs a day, a month and a year"),
        (order("31 Jun 2027"), "is not a date"),
        (order("soon"), "is not a date"),
        (order("30 Jun 2027 17:00 IST"), "offset"),
        ("acess: {}", "unknown key `acess`.*did you mean `access`"),
        ("access: {mode: all}", "`access.mode`.*one of channels, open, person"),
        ("access: {mode: open, Mode: person}", "`mode` is given twice"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(UserError, match=cause):
        load(text)
