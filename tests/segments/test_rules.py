import pytest
from helpers import meeting, table


def test_a_rule_is_right_as_often_as_it_says(shop_result):
    buyers = table(shop_result).query("segment >= 0")
    for row in shop_result.segments.query("segment >= 0").itertuples():
        picked = buyers.index.isin(meeting(row.rule, buyers).index)
        members = (buyers.segment == row.segment).to_numpy()
        assert members[picked].mean() == pytest.approx(row.rule_precision, abs=0.001)
        assert picked[members].mean() == pytest.approx(row.rule_coverage, abs=0.001)
        assert min(row.rule_precision, row.rule_coverage) > 0.8
