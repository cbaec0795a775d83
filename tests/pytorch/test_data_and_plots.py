"""Made-up data, loaders, what the encoders refuse, and plots."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from matplotlib import pyplot

from tests.support.torch_cases import IN_TORCHTSETLIN, assert_equal
from tests.support.torch_cases import one_thread as one_thread
from tmkit import ConfigError, DataError, NotFittedError
from tmkit.torch import History, data, metrics, viz


def test_parities():
    x, y = data.make_noisy_xor(4000, noise=0.3)
    assert (x[:, 0] ^ x[:, 1] != y).float().mean() == pytest.approx(0.3, abs=0.02)
    x, y = data.make_parity(50, 3, 5)
    assert_equal(x[:, :3].sum(1) % 2, y)


def test_shapes():
    x, y = data.make_shapes(50, 6)
    assert_equal(x.sum((1, 2, 3)), 4 + y)
    x, y = data.make_3d_shapes(50)
    assert_equal(x.sum((1, 2, 3, 4)), 11 - 4 * y)
    x, y = data.make_segmentation_shapes(5)
    assert_equal(x[:, 0], y > 0)
    x, y = data.make_scenes(5, (16, 20))
    assert (x.shape, y.unique().tolist()) == ((5, 3, 16, 20), [0, 1, 2, 3])


def test_a_2d_xor_image_has_one_pattern():
    x, y = data.make_2d_noisy_xor(200, 5)
    windows = x.unfold(2, 2, 1).unfold(3, 2, 1).reshape(200, -1, 4)
    codes = (windows * torch.tensor([8, 4, 2, 1])).sum(2)
    assert_equal(((codes == 0b1001) | (codes == 0b0110)).sum(1), y)
    assert_equal(((codes == 0b1100) | (codes == 0b0011)).sum(1), 1 - y)


@pytest.mark.parametrize("shape", [(5, 4, 6), (5, 4, 6, 3)])
def test_images_are_scaled_with_channels_first(shape):
    images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)

    def source(root, train, download):
        return SimpleNamespace(data=images, targets=[3, 1, 4, 1, 5])

    x, y = data.load_torchvision_boolean(source, "", True, max_samples=3)
    assert_equal(x.movedim(1, 3).reshape(3, *shape[1:]), torch.tensor(images[:3] > 76))
    assert y.tolist() == [3, 1, 4]


def test_a_fit_keeps_what_was_given():
    assert data.ThermometerEncoder(thresholds=[[9]]).fit_transform([1, 9]).tolist() == [[0], [1]]
    assert data.OneHotEncoder([3]).fit_transform([1]).tolist() == [[0, 1, 0]]


def test_stages_are_fitted_in_turn():
    stages = data.Compose(torch.neg, data.ThermometerEncoder(1, flatten=False), data.Flatten())
    assert stages.fit_transform(torch.arange(4.0)).tolist() == [[True]] * 2 + [[False]] * 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: data.ThermometerEncoder()([[1.0]]), NotFittedError, "fit"),
        (lambda: data.ThermometerEncoder().fit([[1.0]])([[1, 2]]), DataError, "2 columns"),
        (lambda: data.ThermometerEncoder(2, "even"), ConfigError, "strategy"),
        (lambda: data.Binarizer()([np.nan]), DataError, "TableEncoder"),
        (lambda: data.OneHotEncoder([2])([[2]]), DataError, "x has 2"),
        (lambda: data.BitPlaneEncoder(2)([[0.5]]), DataError, "from 0 to 3"),
        (lambda: data.to_boolean_tensors([[2]]), DataError, "2"),
        (lambda: data.ColorThermometerEncoder()(data.make_scenes(1)[0]), DataError, "value_range"),
        (lambda: metrics.regression_metrics([1, 2], [1, 2, 3]), DataError, "shape"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_input_shape_may_follow_a_state_that_lacks_it():
    case = IN_TORCHTSETLIN[5]
    model, loaded = case.trained(), case.build(lazy=True)
    loaded.load_state_dict(dict(model.state_dict()))
    loaded.input_shape = model.input_shape = case.row
    assert loaded.rules() == model.rules()
    with pytest.raises(ConfigError, match="cannot change"):
        loaded.input_shape = (2, 9, 9)


def test_plots_show_their_data():
    model, history = IN_TORCHTSETLIN[5].trained(), History()
    votes, y = torch.tensor([[3.0, 1], [0, 2], [5, 1]]), torch.tensor([0, 1, 1])
    history.append({"epoch_time": 9.0, "val_accuracy": 0.5})
    assert [line.get_xydata().tolist() for line in history.plot().lines] == [[[1, 0.5]]]
    assert [bar.get_width() for bar in viz.plot_feature_importance([1, 3]).patches] == [0.75, 0.25]
    heights = [bar.get_height() for bar in viz.plot_clause_memory(model, 2).patches]
    assert heights == model.ta_state[2].tolist()
    assert [sum(bars.datavalues) for bars in viz.plot_votes(votes, y).containers] == [2, 1]
    shown = viz.plot_conv_clauses(model, [1, 4], plane=1).axes[1].images[0].get_array()
    assert shown.tolist() == model.clause_patch(4)[1].tolist()
    shown = viz.plot_confusion_matrix(metrics.confusion_matrix(votes, y), None, True).images[0]
    assert shown.get_array().tolist() == [[1, 0], [0.5, 0.5]]
    figure = viz.plot_segmentation(None, [[0, 1, 9]], [[0, 0, 1]], ignore_index=9)
    assert figure.axes[2].images[0].get_array().tolist() == [[0, 1, 0]]
    pyplot.close("all")
