"""The exception tree. A fault inside a user's verifier is never raised: it is an error verdict."""


class GatewrightError(Exception):
    """Base of everything gatewright raises on purpose. The message names the remedy."""

    exit_status = 4


class InputError(GatewrightError):
    """A file, argument or setting cannot be used as given."""

    exit_status = 2


class VerifierError(InputError):
    """A verifier cannot be loaded, or asks for an argument that the cases lack."""


class StoreError(GatewrightError):
    """The store cannot be opened or written."""


class ModelError(GatewrightError):
    """A model cannot be reached or loaded, or its server refuses every request."""


class SpendingCapReached(GatewrightError):
    """The next request could take a run past its cap. A higher cap resumes the run."""

    exit_status = 3
