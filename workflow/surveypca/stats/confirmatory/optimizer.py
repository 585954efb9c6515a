"""Fisher scoring under equality constraints across groups."""

from dataclasses import dataclass

import numpy as np

from surveypca.stats.confirmatory.discrepancy import Discrepancy
from surveypca.stats.confirmatory.structure import Constraints, FactorStructure

MAX_ITERATIONS = 500
# The predicted decrease of chi-square, per respondent, at which iteration stops.
CONVERGENCE_TOLERANCE = 1e-13
# The smallest eigenvalue of the information matrix, scaled to a unit diagonal, of an identified model.
SINGULARITY_TOLERANCE = 1e-8
MIN_DAMPING, MAX_DAMPING = 1e-10, 1e6


@dataclass(frozen=True)
class InverseInformation:
    """The constrained inverse, blockdiag(`local`) + `coupling` `shared` `coupling`', by the Schur complement.

    Its cost is linear in the number of groups.
    """

    local: np.ndarray  # (group, parameter, parameter)
    coupling: np.ndarray  # (group, parameter, shared parameter)
    shared: np.ndarray  # (shared parameter, shared parameter)

    def solve(self, score: np.ndarray) -> np.ndarray:
        shared_step = self.shared @ np.vecmat(score, self.coupling).sum(axis=0)
        return np.asarray(np.matvec(self.local, score) + self.coupling @ shared_step)


def _mask_information(information: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Replace the rows and columns of the parameters outside `is_free` by those of the identity."""
    return np.where(is_free[:, :, None] & is_free[:, None], information, np.eye(is_free.shape[1]))


def invert_information(
    information: np.ndarray, constraints: Constraints, damping: float = MIN_DAMPING
) -> InverseInformation:
    identity = np.eye(information.shape[-1])
    damped = information + damping * identity * np.maximum(information, np.finfo(float).eps)
    local = np.linalg.inv(_mask_information(damped, constraints.is_local)) * constraints.is_local[:, None]
    coupling = identity[:, constraints.is_shared] - local @ damped[..., constraints.is_shared]
    return InverseInformation(local, coupling, np.linalg.inv((coupling.mT @ damped @ coupling).sum(axis=0)))


def find_unidentified_parameters(information: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Return a (group, parameter) mask of the local parameters that take part in a singularity of `information`."""
    masked = _mask_information(information, constraints.is_local)
    scale = np.sqrt(np.maximum(np.linalg.diagonal(masked), np.finfo(float).tiny))
    eigenvalues, vectors = np.linalg.eigh(masked / scale[:, :, None] / scale[:, None])
    return np.asarray(np.matvec(vectors**2, eigenvalues < SINGULARITY_TOLERANCE) > 1e-3)


def minimize_discrepancy(
    discrepancy: Discrepancy, structure: FactorStructure, constraints: Constraints, values: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Return the estimates reached from `values`, and whether they converged. Damping is Levenberg-Marquardt's."""
    tolerance = CONVERGENCE_TOLERANCE * discrepancy.counts.sum()
    parameters = structure.unpack(values)
    objective = discrepancy.evaluate(parameters)
    damping = MIN_DAMPING
    for _ in range(MAX_ITERATIONS):
        score, information = discrepancy.compute_score_and_information(
            parameters, structure.differentiate(parameters)
        )
        while True:
            step = invert_information(information, constraints, damping).solve(score)
            predicted_decrease = np.vdot(step, score)
            if 0 <= predicted_decrease * (1 + damping) < tolerance:
                return values, True
            candidate = structure.unpack(values + step)
            candidate_objective = discrepancy.evaluate(candidate)
            if objective - candidate_objective > 0.1 * abs(predicted_decrease):
                break
            damping = max(10 * damping, 1e-4)
            if damping > MAX_DAMPING:
                return values, False
        values, parameters, objective = values + step, candidate, candidate_objective
        damping = damping / 10 if damping > 1e-7 else MIN_DAMPING
    return values, False
