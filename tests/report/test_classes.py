import pytest
import torch
from sklearn import metrics

from automl_gym.data import load_data
from automl_gym.models import class_scores
from automl_gym.report.classes import accuracy_sentence, add_classes, save_mistakes
from automl_gym.report.page import Page


def test_scores_agree_with_scikit_learn():
    generator = torch.Generator().manual_seed(0)
    labels, predicted = torch.randint(3, (2, 50), generator=generator)
    confidence = torch.rand(50, generator=generator)
    scores = class_scores(labels, predicted, confidence, "abcd")
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert list(scores["recall"].values()) == [*metrics.recall_score(labels, predicted, average=None), None]
    assert [count for *_, count in scores["confusion"]] == list(metrics.confusion_matrix(labels, predicted).flat)
    surest = confidence[labels != predicted].sort(descending=True).values[:12]
    assert confidence[[mistake["index"] for mistake in scores["mistakes"]]].tolist() == surest.tolist()


def test_a_model_that_knows_one_class_is_not_flattered(tmp_path):
    labels, classes = torch.tensor([0] * 12 + [1]), ["<b>common</b>", "稀"]
    result = {"test_accuracy": 12 / 13, **class_scores(labels, 0 * labels, torch.full((13,), 0.9), classes)}
    assert accuracy_sentence(result) == "Balanced test accuracy 50.00% (test accuracy 92.31%)"
    assert accuracy_sentence({"test_accuracy": 0.5, "balanced_accuracy": 0.5}) == "Test accuracy 50.00%"

    pictures = (torch.zeros(13, 300, 8, 3, dtype=torch.uint8).numpy(), labels.numpy())
    save_mistakes(tmp_path, load_data(pictures, pictures, allow_overlap=True).test, result["mistakes"])
    page = Page("")
    add_classes(page, tmp_path, result)
    assert "稀, taken for &lt;b&gt;common&lt;/b&gt; (90%)" in page.html()
    assert "The confusion matrix" in page.html()
