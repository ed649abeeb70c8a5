import numpy as np
from sklearn.datasets import load_digits

from automl_gym.data.digits import handwritten_digits


def test_the_digits_are_scikit_learns():
    digits = load_digits()
    np.testing.assert_equal(handwritten_digits(), (digits.images, digits.target))
