import numpy as np
import pytest

from oddflow.core.numerals import number_texts, range_texts


def test_numbers_keep_six_digits_at_any_magnitude():
    values = np.random.default_rng(0).normal(size=2000) * 10.0 ** np.linspace(-310, 307, 2000).round()
    texts = number_texts(values).to_pylist()
    assert [float(text) for text in texts] == pytest.approx(values.tolist(), rel=5.1e-6, abs=1e-320)
    assert max(len(text) for text, value in zip(texts, values, strict=True) if abs(value) < 1e290) <= 17


@pytest.mark.parametrize(
    ("value", "text"),
    [(781, "781"), (-0.0, "0"), (0.1 + 0.2, "0.3"), (1234567.89, "1234567.9"), (123456789012, "123456789012")],
)
def test_a_number(value, text):
    assert number_texts(np.array([value], float)).to_pylist() == [text]


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (201.3, 252.8, "201 to 253"),
        (-0.001, 2.5612, "0 to 2.6"),
        (1e6 + 0.01234, 1e6 + 0.05678, "1000000.012 to 1000000.057"),
        (5, 5, "5"),
        (-1.234e30, 5.678e30, "-1.2e+30 to 5.7e+30"),
        (1.234e-30, 5.678e-30, "1.2e-30 to 5.7e-30"),
    ],
)
def test_a_range(low, high, text):
    assert range_texts(np.array([low], float), np.array([high], float)).to_pylist() == [text]
