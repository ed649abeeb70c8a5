"""The reward for a trained model (Eq. 3)."""

LOWEST_REWARD = 0.0
HIGHEST_REWARD = 100.0
USUAL_PSNR = 30.0


def mse_reward(psnr: float, reference_psnr: float = USUAL_PSNR) -> float:
    """min(reference MSE / MSE, 100): 1 for a model as good as the reference, 2 for one with half its error."""
    return min(10 ** (min(psnr - reference_psnr, 100) / 10), HIGHEST_REWARD)
