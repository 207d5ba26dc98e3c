"""Expected failures. Each message names the cause and the cure, and is shown without a traceback."""


class CrawlmillError(Exception):
    """Base of all expected failures."""


class RecipeError(CrawlmillError):
    """A recipe, override or option is invalid."""


class AssetError(CrawlmillError):
    """A model or list cannot be had or cannot be used."""


class InputError(CrawlmillError):
    """An input is damaged or of another kind."""


class StorageError(CrawlmillError):
    """A disk, bucket or server failed."""


class NotFound(StorageError):
    """A file does not exist."""


class DatasetError(CrawlmillError):
    """A dataset is absent, in use or damaged."""


class InUse(DatasetError):
    """Another run holds the dataset's lock."""


class Damaged(DatasetError):
    """A stored file is not what was written."""


class HeldBack(CrawlmillError):
    """The work ran, but its result must not be published as it stands."""
