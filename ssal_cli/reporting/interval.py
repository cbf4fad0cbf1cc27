"""How far an accuracy that was measured on a random sample may be off."""

from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def wilson(share: float, count: int) -> list[float]:
    """Wilson's 95% score interval, which stays sound for few images and for shares near 0 or 1."""
    centre = share + Z**2 / (2 * count)
    radius = Z * (share * (1 - share) / count + Z**2 / (4 * count**2)) ** 0.5
    return [min(max((centre + side) / (1 + Z**2 / count), 0.0), 1.0) for side in (-radius, radius)]
