import numpy as np

from phreatic.reporting.diagrams import piper_points, stiff_outline

S = np.array([1.0, 2, 1, 1, 2, 1])  # meq/L of Na+K, Ca, Mg, Cl, HCO3, SO4


def test_piper_coordinates_match_hand_calculation():
    # A quarter each of Na+K, Mg, Cl and SO4; sides of 1 and a gap of 0.2.
    np.testing.assert_allclose(
        piper_points(S[None])[:, 0], [[0.375, 0.2165], [1.575, 0.2165], [0.975, 1.2557]], atol=1e-4
    )


def test_pure_salts_lie_at_the_diamonds_corners():
    gypsum, calcite, halite, soda = (
        [*np.eye(3)[cation], *np.eye(3)[anion]] for cation, anion in [(1, 2), (1, 1), (0, 0), (0, 1)]
    )
    corners = piper_points(np.array([gypsum, calcite, halite, soda]))[2]
    np.testing.assert_allclose(corners, [[1.1, 1.9053], [0.6, 1.0392], [1.6, 1.0392], [1.1, 0.1732]], atol=1e-4)


def test_stiff_coordinates_match_hand_calculation():
    assert stiff_outline(np.arange(1.0, 7)).tolist() == [[-1, 2], [-2, 1], [-3, 0], [6, 0], [5, 1], [4, 2]]
