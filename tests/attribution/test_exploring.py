from copy import deepcopy

import numpy as np
import pytest
import torch

import kinetrust as kt


def test_histories_end_in_the_state_that_gave_the_scores(exploration, cohort):
    assert exploration.steps.tolist() == [*range(0, 128, 5), 127]
    last = exploration.histories[:, :, -1]
    scores = last @ exploration.head_weights.transpose(0, 2, 1) + exploration.head_biases[:, None]
    np.testing.assert_allclose(scores, exploration.scores[:, exploration.detailed], atol=1e-5)
    network = deepcopy(exploration.evaluation.folds[0].estimator)
    for epoch, saved in zip(exploration.epochs, exploration.scores, strict=True):
        network.module_.load_state_dict(network.checkpoints_[epoch])
        np.testing.assert_allclose(
            network.class_scores(cohort.take(exploration.rows)), saved, atol=1e-5
        )


def test_a_saved_state_is_that_of_the_window_cut_off_there(exploration, cohort):
    module = deepcopy(exploration.evaluation.folds[0].estimator.module_).cpu()
    x = torch.tensor(cohort.take(exploration.rows[exploration.detailed]))[..., :16]
    state = module.body.gru(module.scale(x).permute(2, 0, 1))[1][0].detach()
    chosen = exploration.epochs.index(exploration.chosen_epoch)
    np.testing.assert_allclose(exploration.histories[chosen, :, 3], state, atol=1e-5)


def test_the_map_holds_validation_people_and_the_details_are_even(exploration, cohort):
    (fold,) = exploration.evaluation.folds
    assert exploration.rows.tolist() == fold.train[fold.estimator.validation_rows_].tolist()
    assert (
        np.bincount(cohort.class_codes[exploration.rows[exploration.detailed]]).tolist() == [8] * 6
    )
    assert exploration.network["test"].accuracy == exploration.evaluation.accuracy


def test_shap_through_the_gates_adds_up_and_is_checked(exploration):
    assert exploration.max_residual < 1e-4
    why = kt.explain(exploration.evaluation, max_windows=12, background=8)
    assert why.max_residual < 1e-4
    assert why.course.examples.shape[1:] == (1, 6, 128)
    check = kt.verify(why, draws=3)
    assert check.n_groups == 24
    assert check.pgi[0] > check.random[0] > check.pgu[0]


def test_other_models_have_no_explorer(result):
    with pytest.raises(kt.InputError, match="'gru'"):
        kt.explore(result)
