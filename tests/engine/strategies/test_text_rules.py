"""Rules written as text: what they mean, what is refused, and that they are only ever data."""

from math import fsum
from random import Random
import sys
import warnings

from hypothesis import given, settings, strategies as st
import pytest

from custom_components.magpie.engine.data.candles import DEPTH
from custom_components.magpie.engine.data.expressions import ExpressionError, compile_condition
from custom_components.magpie.engine.model.candles import Series
from custom_components.magpie.engine.model.time import HOUR
from custom_components.magpie.engine.strategies.catalog import build_decider
from custom_components.magpie.engine.strategies.files import StrategyError

from ..backtest.support import Lab, bars, read_csv, rule, walk

SPANS = st.sampled_from(["1", "2", "5", "n", "n - 1"])
FUNCTIONS = st.sampled_from(["sma", "ema", "rsi", "highest", "lowest", "change"])
PRICES = st.sampled_from(["open", "high", "low", "close", "volume", "(close - close)"]) | st.builds(
    "{}({})".format, FUNCTIONS | st.just("atr"), SPANS
)
NUMBERS = st.sampled_from(["0.5", "50", "1e15", "1e-300", "-n"])
COLUMNS = st.recursive(
    PRICES,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner | NUMBERS)
        | st.builds("{}({}, {})".format, FUNCTIONS, inner, SPANS)
        | st.builds("{}[{}]".format, inner, SPANS)
    ),
    max_leaves=4,
)
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, COLUMNS, st.sampled_from([">", "<=", "!="]), COLUMNS | NUMBERS)
    | st.builds("crosses_{}({}, {})".format, st.sampled_from(["above", "below"]), COLUMNS, COLUMNS),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("(not {})".format, inner)
    ),
    max_leaves=2,
)


def column(text, candles, **params):
    return list(Series.of(HOUR, candles).column(compile_condition(text, params).formula))


def text_rule(buy, sell, params="{}"):
    return rule(f"{{type: rules, timeframe: 1h, params: {params}, buy: {buy!r}, sell: {sell!r}}}")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("close > sma(2)", "-TTFFT"),
        ("close > highest(2)", "--TFFT"),
        ("close < lowest(2)", "--FFTF"),
        ("change(2) > 0.25", "--TFFT"),
        ("crosses_above(close, 11)", "-TFFFT"),
        ("crosses_below(close, sma(2))", "--FTFF"),
        ("10 < close <= 12", "FTFTFF"),
        ("not (close > close[1] or close == 9)", "-FFTFF"),
        ("close / (close - 12) > 0 or close / (close - 12) <= 0", "TFTFTT"),
        ("sma(close - open + volume, 3) * -2 == -2", "--TTTT"),
    ],
)
def test_what_conditions_mean(text, expected):
    meaning = [{"-": None, "T": True, "F": False}[each] for each in expected]

    assert column(text, bars(10, 12, 14, 12, 9, 20)) == meaning


def test_windows_agree_with_their_definitions():
    candles = walk(300)
    series, terms = Series.of(HOUR, candles), compile_condition("sma(7)>highest(7)-lowest(7)", {})
    means, highs, lows = map(series.column, terms.terms.values())

    for at in range(7, 300):
        assert means[at] == pytest.approx(fsum(c.close for c in candles[at - 6 : at + 1]) / 7)
        assert highs[at] == max(c.high for c in candles[at - 7 : at])
        assert lows[at] == min(c.low for c in candles[at - 7 : at])


def test_a_flat_market_is_never_off_its_average():
    flat = bars(*[each.close for each in walk(50)], *[0.1] * 9)

    assert column("close == sma(7)", flat)[-3:] == [True] * 3


@settings(max_examples=100)
@given(CONDITIONS, st.integers(0, 99), st.integers(0, 40))
def test_no_condition_sees_ahead_and_each_knows_its_warm_up(text, seed, cut):
    candles = walk(40, seed)
    whole, needed = column(text, candles, n=3), compile_condition(text, {"n": 3}).candles

    assert column(text, candles[:cut], n=3) == whole[:cut]
    assert whole[: needed - 1] == [None] * min(40, needed - 1)
    assert {type(value) for value in whole[needed - 1 :]} <= {bool}


WORDS = (
    *("close", "volume", "sma(", "rsi(", "atr(", "highest(", "change(", "crosses_above(", "n", "0"),
    *("2", "720", "1e999", "9" * 400, "1j", "0x1", ".", "...", ",", "(", ")", ")", "[", "]", "-"),
    *(
        "+",
        "*",
        "**",
        "/",
        "//",
        ">",
        "<",
        "==",
        "=",
        ":=",
        " and ",
        " or ",
        "not ",
        " if ",
        " in ",
    ),
    *(" else ", " for ", "lambda:", "await ", "True", "None", "__import__('os')", "open('x')"),
    *(
        "exec(",
        ".__class__",
        "f'{1}'",
        "#",
        ";",
        "\n",
        "\0",
        "\\",
        "\uff43lose",
        "\ud800",
        "(" * 210,
    ),
)


def test_a_fuzz_finds_no_crash_and_runs_no_code():
    dice, series, events, accepted = Random(1), Series.of(HOUR, walk(9)), [], 0
    good = ["close", " >", "sma(", "n", ")", " and ", "crosses_above(", "volume", ",", "2", ")"]
    watching = True
    sys.addaudithook(lambda event, _: watching and events.append(event))
    try:
        with warnings.catch_warnings(action="error"):
            for _ in range(8_000):
                words = good.copy() if dice.random() < 0.8 else []
                for _ in range(dice.randint(1, 3)):
                    at = dice.randint(0, len(words))
                    words[at : at + dice.randint(0, 1)] = dice.choices(WORDS, k=dice.randint(1, 2))
                try:
                    series.column(compile_condition("".join(words), {"n": 3}).formula)
                    accepted += 1
                except ExpressionError as error:
                    assert str(error).startswith("column ")  # noqa: PT017
    finally:
        watching = False

    assert accepted > 20
    assert not [e for e in events if e in ("exec", "import") or e.startswith(("os.", "subprocess"))]


@pytest.mark.parametrize(
    ("buy", "fault"),
    [
        ("close > smaa(n)", "column 9, at 'smaa(n)': smaa is not a function: try sma"),
        ("Close > 3", "column 1, at 'Close > 3': Close is not a price or one of params: try close"),
        ("close > sma(n", "column 12, at '(n': '(' was never closed"),
        ("close >", "column 8, at the end: this cannot be read"),
        ("close > 5%", "column 10, at '%': expected a number, a name or an operator"),
        ("close + 1", "column 1, at 'close + 1': expected a comparison"),
        ("close[-1] > close", "column 7, at '-1] > close': expected 0 to 720 whole candles back"),
        ("close > sma(n / 4)", "whole candles back, not 7.5"),
        ("close > sma(sma(400), 400)", f"this needs 799 candles, and {DEPTH} are kept"),
        ("close.real > 1", "a rule cannot say this"),
        ("close > 1 / (n - 30)", "this divides by zero"),
        ("n > 1", "it reads no price"),
        ("-" * 30 + "close > 1", "it is nested too deeply"),
        ("close > 1 or " * 50 + "close > 1", "it is longer than 500 characters"),
    ],
)
def test_an_error_names_the_line_and_the_place_in_it(lab, buy, fault):
    text = (
        f"name: Mine\ndecider:\n  type: rules\n  params: {{n: 30}}\n  buy: {buy!r}\n  sell: low < 1"
    )

    with pytest.raises(StrategyError) as raised:
        lab.strategy(text)

    assert "line 5, decider.buy: column " in str(raised.value)
    assert fault in str(raised.value)


@pytest.mark.parametrize("term", ["ema(500)", "rsi(200)", "atr(14)", "ema(rsi(9), 90)[3]"])
def test_a_term_is_the_same_on_as_many_candles_as_it_takes_to_settle(term):
    candles, condition = walk(2_500), compile_condition(f"{term} > 0", {})
    formula, kept = condition.terms[term], condition.settled
    tested = Series.of(HOUR, candles).column(formula)
    spread = max(tested[kept:]) - min(tested[kept:])

    for end in range(kept, len(candles), 100):
        live = Series.of(HOUR, candles[end - kept : end]).column(formula)[-1]
        assert live == pytest.approx(tested[end - 1], abs=spread / 100)


@pytest.mark.parametrize(
    ("decider", "warning"),
    [
        ("type: ema, timeframe: 4h, span: 200", None),
        ("type: ema, timeframe: 1h, span: 300", "991 candles of 1h to settle"),
        ("type: rules, timeframe: 6h, buy: close > sma(119), sell: low < 1", None),
        ("type: rules, timeframe: 6h, buy: low < 1, sell: close < sma(120)", "makes 119"),
    ],
)
def test_a_backtest_says_if_a_rule_will_have_too_few_candles_live(lab, decider, warning):
    warnings = lab.plan(rule(f"{{{decider}}}", "day"), walk(100)).warnings()

    assert [warning in each for each in warnings if "settle" in each] == [True] * bool(warning)


def test_a_parameter_cannot_hide_a_price(lab):
    with pytest.raises(StrategyError, match=r"decider\.params\.close: expected a word"):
        lab.strategy(text_rule("close > 1", "close < 1", "{close: 3}"))


async def test_a_written_trend_rule_trades_as_ema_does(lab):
    candles, ledgers = {"BTC/EUR": walk(300), "ETH/EUR": walk(300, 2)}, []
    for text in (
        rule("{type: ema, timeframe: 1h, span: 12}"),
        text_rule("close > ema(n)", "close <= ema(n)", "{n: 12}"),
    ):
        await lab.run(text, candles)
        ledgers.append(read_csv(lab.out / "ledger.csv"))

    assert ledgers[0] == ledgers[1]
    assert len(ledgers[0]) > 50


async def test_it_warms_up_for_both_conditions_and_gives_its_figures(lab):
    await lab.run(text_rule("close > n", "close < sma(3)", "{n: 5}"), bars(10, 11, 12, 13, 9, 4, 4))

    said = dict.fromkeys((row["outcome"], row["reason"] or row["message"]) for row in lab.signals())
    assert list(said) == [
        ("blocked", "It needs 3 finished candles of BTC/EUR."),
        ("traded", "The rule close > 5 is met: close is 12."),
        ("held", "Its rule calls for neither a buy nor a sale."),
        ("traded", "The rule close < sma(3) is met: close is 9, sma(3) is 11.3333."),
    ]


async def test_jumping_changes_no_trade(lab):
    text = text_rule("crosses_above(rsi(5), 40)", "rsi(5) > 55 or close < lowest(9)")
    candles, ledgers = {"BTC/EUR": walk(400), "ETH/EUR": walk(400, 2)}, []
    for jump in (True, False):
        await lab.run(text, candles, jump=jump)
        ledgers.append(read_csv(lab.out / "ledger.csv"))

    assert ledgers[0] == ledgers[1]
    assert len(ledgers[0]) > 50


def test_a_changed_rule_has_another_label(lab):
    def label(*rule):
        return build_decider(lab.strategy(text_rule(*rule)), None).label

    usual = label("close > sma(n)", "close < sma(n)", "{n: 30}")

    assert usual.startswith("close > sma(30) (1h, ")
    assert usual == label("close > sma(30)", "close<sma(30)")
    assert usual != label("close > sma(30)", "close < sma(31)")
